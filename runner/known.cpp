#include "runner/known.hpp"

#include "runner/report.hpp"

namespace kernlaw {

std::vector<KnownCase> read_known(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::recursive_directory_iterator entries(folder, error);
  if (error)
    throw InputError("cannot read the known failures in " + folder.string() + ": " + error.message());
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::directory_entry& entry : entries) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  std::vector<KnownCase> known;
  for (const std::filesystem::path& file : files) {
    KnownCase& added =
        known.emplace_back(KnownCase{file.lexically_relative(folder).string(), read_case_file(file)});
    try {
      added.classes = classes_named(*added.example.law, added.example.classes);
    } catch (const InputError& cause) {
      throw InputError(file.string() + ": " + cause.what());
    }
  }
  return known;
}

bool absorbs(const KnownCase& known, const Property& property, Probe& probe, const Call& input,
             Classes classes, FailureKind kind, Freedoms allowed) {
  const Counterexample& example = known.example;
  if ((known.classes & ~classes) != 0) return false;
  if (example.explained_by != freedom::none) {
    return kind == example.failure.kind &&
           !property.check_again(probe, input, allowed | example.explained_by).failed();
  }
  const Verdict lenient = property.check_again(probe, input, all_freedoms);
  return lenient.failed() && lenient.failure->kind == example.failure.kind;
}

}  // namespace kernlaw
