// From what a user names with --subject to a running subject.
#pragma once

#include <chrono>
#include <memory>

#include <set>
#include "kernlaw/call.hpp"

namespace kernlaw {

class Caller;

struct SubjectOptions {
  /// For one call of a subject in another process.
  std::chrono::milliseconds timeout{10'000};
  /// The interpreter for Python subjects. Empty to look for one.
  std::string python;
  /// In bytes, of the resident memory of a subject's processes together.
  Index max_memory = Index{4} << 30U;
  /// Some cases put an operand against an unmapped page, unless this is false. If it is true, a subject that
  /// cannot take that does not open.
  std::optional<bool> fence{};
  /// The function of a Python module that offers an operation, where it is not named after it.
  std::map<std::string, std::string> functions{};
  /// The types that the user has named, if any. A Python module that declares none takes these.
  std::vector<Element> elements{};
  /// The operations that the user has named, or "all".
  std::set<std::string, std::less<>> asked{};
  /// The Python package's process. With it, the subject's name is only a label.
  std::shared_ptr<Caller> caller{};

  /// The oracle's formulas, and those that a module merely imports, are checked only if this holds.
  bool asks_for(const Operation& operation) const {
    return asked.contains("all") || asked.contains(operation.name);
  }
};

/// Why a formula of the oracle's is not checked.
inline constexpr const char* not_asked_for = "only the oracle has it, and --op does not name it";

/// Makes a subject from the rest of its name. Throws InputError if there is no such subject.
using SubjectFactory = std::function<std::unique_ptr<Subject>(std::string_view name)>;
/// Adds the subjects whose names start with the prefix. Call it before any thread starts.
void register_subject_prefix(std::string prefix, SubjectFactory factory);

/// Throws InputError if the name is unknown or the subject does not start.
std::unique_ptr<Subject> open_subject(const std::string& name, const SubjectOptions& options);

/// The program that serves the subject, and its arguments. Throws InputError if the name is unknown.
std::vector<std::string> subject_command(const std::string& name, const SubjectOptions& options);

/// What `kernlaw host NAME` serves: the subject itself, in this process. Throws InputError.
std::unique_ptr<Subject> open_in_process(const std::string& name);

}  // namespace kernlaw
