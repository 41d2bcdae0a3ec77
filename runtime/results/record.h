// The JSON files of a result folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "odec/result.h"
#include "runtime/abi/manifest.h"

namespace odec {

inline constexpr int result_format = 1;

// A hash of everything that decides a result's bytes, by what a message would call it.
using Fingerprint = std::map<std::string, std::string>;

// What all who add to one result must agree on.
struct ResumeKey {
  Fingerprint fingerprint;
  std::int64_t slice_rows = 0;
};

std::string to_json(const ResumeKey& key);
// Also from a result.json. Throws UserError.
ResumeKey read_resume_key(const std::filesystem::path& file);

// The content of result.json.
std::string to_json(const Result& result, const Options& options, const abi::Manifest& manifest,
                    const ResumeKey& key);

// These read a result.json, and throw UserError. `file` names it in messages.
std::vector<std::string> listed_arrays(const std::filesystem::path& file);
Result parse_record(std::string_view text, const std::filesystem::path& file,
                    const std::function<Array(std::string_view name)>& load_array);

}  // namespace odec
