// Faults that end or spoil the process that they run in.
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// As a bad address would, but with no undefined behaviour and no sanitizer's report.
void segfault() {
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

void crash_above_100(const Invocation& call) {
  if (cell_count(call.results[0].shape) > 100) segfault();
}

void store_as_if_aligned(const Invocation& call) {
  const Shape& first = call.tensor("a").shape;
  const Shape& second = call.tensor("b").shape;
  Index start = 1;
  Index run = 1;
  for (std::size_t axis = call.index("dim"); axis < first.size(); ++axis) {
    start *= first[axis];
    run *= second[axis];
  }
  if (cell_count(second) > 0 && run >= lanes && start % lanes != 0) segfault();
}

void hang_if_empty(const Invocation& call) {
  while (cell_count(call.tensor("x").shape) == 0) pause();
}

void abort_at_rank_0(const Invocation& call) {
  if (!call.tensor("x").shape.empty()) return;
  std::fputs("flatten: assertion 'rank > 0' failed\n", stderr);
  std::abort();
}

void leave_flush_to_zero(const Invocation& /*call*/) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 1U << 15U);
#elif defined(__aarch64__)
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  asm volatile("msr fpcr, %0" : : "r"(mode | 1U << 24U));
#else
  std::fesetround(FE_TOWARDZERO);  // The nearest thing that every processor has.
#endif
}

}  // namespace

Faults process_faults() {
  Faults faults{
      {"add-crashes-above-100-cells", "A result of more than 100 cells overflows a fixed buffer.", &op::add,
       spoiled(crash_above_100), witness(op::add, tensor({101}), tensor({101}))},
      {"cat-misaligned-store", "Whole vectors of the second part are stored as if aligned, which crashes.",
       &op::cat, spoiled(store_as_if_aligned), witness(op::cat, tensor({1}), tensor({lanes}), 0)},
      {"sum-all-hangs-when-empty", "The loop tests for its end only after a first cell.", &op::sum_all,
       spoiled(hang_if_empty), witness(op::sum_all, tensor({0}))},
      {"flatten-aborts-at-rank-0", "An assertion takes every tensor to have an axis.", &op::flatten,
       spoiled(abort_at_rank_0), witness(op::flatten, tensor({}))},
      {"mul-leaves-flush-to-zero", "The answer is right, but flush-to-zero is left switched on.", &op::mul,
       spoiled(leave_flush_to_zero), witness(op::mul, tensor({0}), tensor({0}))},
  };
  for (Fault& fault : faults) fault.needs_own_process = true;
  return faults;
}

}  // namespace kernlaw::faults
