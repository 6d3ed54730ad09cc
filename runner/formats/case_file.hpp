// Case files, and folders of them.
#pragma once

#include <filesystem>

#include "laws/engine/failures/known.hpp"
#include "runner/formats/formula_files.hpp"

namespace kernlaw {

std::string case_file_text(const Counterexample& example, bool is_sealed = false);

// These throw InputError with the cause.
Counterexample parse_case_file(std::string_view text, Carried carried = Carried::gives_way);
Counterexample read_case_file(const std::filesystem::path& path, Carried carried = Carried::gives_way);
/// Nothing if the case's formula has been changed since, so that the case is no call of it.
std::optional<Counterexample> read_unless_outdated(const std::filesystem::path& path);
/// Every .json file under the folder, in the order of their names.
std::vector<KnownCase> read_known(const std::filesystem::path& folder);

}  // namespace kernlaw
