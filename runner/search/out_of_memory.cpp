#include "runner/search/out_of_memory.hpp"

#include <gmp.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "runner/search/spare_blocks.hpp"

namespace kernlaw {
namespace {

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

std::terminate_handler usual_terminate = nullptr;

void terminate_clearly() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) {
      say_out_of_memory();
      std::_Exit(2);
    }
  }
  usual_terminate();
}

}  // namespace

void survive_failed_allocations() {
  mp_set_memory_functions(
      [](std::size_t bytes) { return or_throw(SpareBlocks::allocate(bytes)); },
      [](void* block, std::size_t, std::size_t bytes) { return or_throw(std::realloc(block, bytes)); },
      SpareBlocks::release);
  usual_terminate = std::set_terminate(terminate_clearly);
}

bool is_out_of_memory(const std::exception& error) {
  // oneTBB says so in a plain runtime_error.
  if (std::string_view(error.what()).starts_with("pthread_create has failed")) return true;
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  if (system == nullptr) return dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return system->code() == std::errc::resource_unavailable_try_again ||
         system->code() == std::errc::not_enough_memory;
}

void say_out_of_memory() {
  std::fputs(
      "kernlaw: memory ran out, so there is no verdict. A check needs less with --jobs 1 or a smaller "
      "--max-cells, and other commands with smaller arrays.\n",
      stderr);
}

}  // namespace kernlaw
