#pragma once

#include "subjects/open.hpp"

namespace kernlaw {

/// Start-up and an operation's first call may compile code, so they get this many timeouts.
inline constexpr int warm_up_factor = 6;

/// What a call that has timed out gets the second time.
inline std::chrono::milliseconds time_for_retry(std::chrono::milliseconds timeout) {
  return std::max<std::chrono::milliseconds>(std::chrono::seconds(5), 12 * timeout);
}

/// What is known of a program beforehand.
struct ProcessKind {
  /// It is kernlaw's C or Python host, and so can be offered shared memory at once.
  bool is_our_host = false;
};

/// Runs a program that speaks the protocol, and runs it afresh after it crashes or hangs.
/// Throws InputError, with the cause and what the program printed, if it does not start.
std::unique_ptr<Subject> start_process(std::vector<std::string> argv, const SubjectOptions& options,
                                       const ProcessKind& kind);

/// The operations that the program offers, in the order by which requests name them.
std::vector<const Operation*> greeted_operations(std::vector<std::string> argv,
                                                 const SubjectOptions& options);

}  // namespace kernlaw
