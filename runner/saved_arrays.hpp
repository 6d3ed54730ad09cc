// The files of `eval --out`.
#pragma once

#include "runner/files.hpp"

namespace kernlaw {

/// Writes arrays into the folder. Throws InputError, and writes none, if one would replace other content than
/// an earlier call saved. An array has no room for a mark, so the folder's .kernlaw-eval keeps their
/// checksums.
void save_arrays(const std::filesystem::path& folder, std::vector<FileContent> arrays);

}  // namespace kernlaw
