// Running out of memory is no fault of kernlaw's or of the subject's, and must not lose what was found.
#pragma once

#include <exception>

namespace kernlaw {

/// GMP then throws as `new` does, and where nothing can catch that the program says so and exits with 2.
void survive_failed_allocations();

/// Also true of a thread that cannot start, since it has found no memory for its stack.
bool is_out_of_memory(const std::exception& error);
/// On standard error, with no allocation.
void say_out_of_memory();

}  // namespace kernlaw
