// The kinds of value that options have: how each is read from text, and shown as plain data.
#pragma once

#include <string_view>

#include "odec/options.h"
#include "runtime/program/compiler.h"

namespace odec {

// Each `read` throws UserError with the cause; the caller names the flag.
class ValueReader {
 public:
  explicit ValueReader(const Options& options) : options_(options) {}

  void read(std::string_view text, bool& value) const;
  void read(std::string_view text, double& value) const;
  void read(std::string_view text, std::int64_t& value) const;
  void read(std::string_view text, std::uint64_t& value) const;
  void read(std::string_view text, std::string& value) const;
  void read(std::string_view text, std::filesystem::path& value) const;
  void read(std::string_view text, TableSource& value) const { read(text, value.file); }
  void read(std::string_view text, ResultSource& value) const { value = {}, read(text, value.folder); }
  void read(std::string_view text, Time& value) const;
  void read(std::string_view text, Memory& value) const;
  void read(std::string_view text, Sequence& value) const;
  void read(std::string_view text, Assignment& value) const;
  void read(std::string_view text, Sweep& value) const;
  void read(std::string_view text, Sample& value) const;
  void read(std::string_view text, Correlation& value) const;
  void read(std::string_view text, Statistic& value) const;

  template <class T>
  void read(std::string_view text, std::optional<T>& value) const {
    T given{};
    read(text, given);
    value = std::move(given);
  }

 private:
  std::optional<double> evaluate(std::string_view text) const;
  double number(std::string_view text) const;
  std::optional<NumberArray> array(std::string_view text) const;  // a list, or `load("file")`

  const Options& options_;
};

std::string to_text(const std::string& value);
std::string to_text(const std::filesystem::path& value);
std::string to_text(const TableSource& value);
std::string to_text(const ResultSource& value);
std::string to_text(const Memory& value);
std::string to_text(const Sequence& value);
std::string to_text(const Assignment& value);
std::string to_text(const Sweep& value);
std::string to_text(const Sample& value);
std::string to_text(const Correlation& value);
std::string to_text(const Statistic& value);

// "1.5 GiB"
std::string size_text(double bytes);

}  // namespace odec
