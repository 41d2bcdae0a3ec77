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

}  // namespace odec
