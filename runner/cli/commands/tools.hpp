// The commands that run no subject. Each returns the exit status, or throws InputError.
#pragma once

#include "kernlaw/oracle.hpp"
#include "runner/cli/argument_files.hpp"

namespace kernlaw::commands {

/// Answers up to this size are also worked out in rationals, which are too slow for larger ones.
inline constexpr Index most_confirmed_cells = 1024;

/// A call on the command line.
struct CallOptions {
  std::string operation;
  /// Each is NAME=VALUE.
  std::vector<std::string> arguments;
  std::optional<Element> dtype;
  ArrayReader read_array = read_array_file;
};

/// The call, and the oracle's answer with the leading axes that the arguments had.
std::pair<Call, Outcome> evaluated(const CallOptions& options);

struct EvalOptions : CallOptions {
  bool as_json = false;
  /// A folder for the results as .npy files, if not empty.
  std::string out;
  bool overwrite = false;
};
int eval(const EvalOptions& options);

struct VerifyOptions : CallOptions {
  /// In the order of Outcome::tensors.
  std::vector<std::string> results;
  Freedoms allowed = freedom::none;
  bool worst_case = false;

  bool names_a_case() const { return operation.ends_with(".json"); }
};
struct Verification {
  int status = 0;
  std::string text;
  /// Set if the specification refuses the call, so that no result is right.
  std::optional<Refusal> refusal{};
};
Verification verified(const Call& call, const Outcome& answer, Freedoms allowed, bool worst_case);
Verification verified(const VerifyOptions& options);
int verify(const VerifyOptions& options);

/// Does eval and verify for the Python package, on the socket that is standard input, until that closes.
int answer_package();

struct ExportOptions {
  std::string file;
  /// "c", "python" or "npy".
  std::string form;
  /// If empty, a program goes to standard output, and arrays to a folder that is named after the case.
  std::string out;
  bool overwrite = false;
};
int export_case(const ExportOptions& options);

/// The file in which eval and export save a tensor: "tape2.value.npy" for "tape[2].value".
inline std::string npy_file_name(std::string tensor) {
  std::erase_if(tensor, [](char letter) { return letter == '[' || letter == ']'; });
  return tensor + ".npy";
}

}  // namespace kernlaw::commands
