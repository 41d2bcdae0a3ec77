// Errors that point at a place in a source.
#pragma once

#include <string>
#include <vector>

#include "compiler/support/errors.h"
#include "compiler/support/source.h"

namespace odec {

struct Note {
  Span span;
  std::string message;
};

struct Diagnostic {
  Span span;
  std::string message;
  std::string help;  // shown beside the carets
  std::vector<Note> notes;
};

// "file:line:column: error: message", then the source line with carets under the span.
std::string render(const Diagnostic& diagnostic);

// One error, which a `Diagnostics` can catch in order to go on. Uncaught, it is a UserError like any other.
class SourceError : public UserError {
 public:
  explicit SourceError(Diagnostic diagnostic)
      : UserError(render(diagnostic)), diagnostic_(std::make_shared<Diagnostic>(std::move(diagnostic))) {}
  const Diagnostic& diagnostic() const { return *diagnostic_; }

 private:
  std::shared_ptr<const Diagnostic> diagnostic_;
};

[[noreturn]] void fail(const Span& span, std::string message, std::string help = {});

// "`a`", "`a` and `b`", "`a`, `b` and `c`"; a long list is cut short.
std::string quoted_list(const std::vector<std::string>& names);

// Gathers errors, so that users see several in one go.
class Diagnostics {
 public:
  // Keeps one error for each place. Throws UserError once there are too many to be of use.
  void add(Diagnostic diagnostic);

  // Runs `work` and keeps the SourceError that it may throw.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const SourceError& error) {
      add(error.diagnostic());
    }
  }

  // Throws UserError with all errors, in the order of the source.
  void throw_if_any() const;

 private:
  std::string render_all() const;

  std::vector<Diagnostic> errors_;
  int repeats_ = 0;
};

}  // namespace odec
