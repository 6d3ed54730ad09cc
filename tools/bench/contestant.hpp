// The C++ side of the line protocol that kernels.py describes.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <functional>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.hpp"

namespace bench {

using Numbers = std::vector<std::int64_t>;

struct Operand {
  float* data;
  Numbers shape;

  std::int64_t cells() const {
    return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  }
};

struct Row {
  std::string operation;
  Numbers numbers;
  /// Row-major. The inputs come first.
  std::vector<Operand> operands;
};

using Work = std::function<void()>;
inline constexpr float rate = 0.01F;

/// One mapping for all rows, in huge pages as NumPy's own arrays are.
class Arena {
 public:
  Arena() : start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
    madvise(start_, bytes, MADV_HUGEPAGE);
    for (std::int64_t i = 0; i < period; ++i) {
      const std::int64_t mixed = i * i * 40503 % period;
      values_.push_back(static_cast<float>(1024 + mixed % 2048) /
                        (mixed / 2048 % 2 == 0 ? 2048.0F : -2048.0F));
    }
  }

  void fill(std::vector<Operand>& operands) {
    auto* next = static_cast<float*>(start_);
    std::int64_t phase = 0;
    for (Operand& operand : operands) {
      operand.data = next;
      next += (operand.cells() + 15) / 16 * 16 + gap;
      if (next > static_cast<float*>(start_) + bytes / sizeof(float)) throw std::bad_alloc();
      for (std::int64_t done = 0; done < operand.cells(); done += period - phase) {
        std::copy_n(values_.begin() + phase, std::min(period - phase, operand.cells() - done),
                    operand.data + done);
      }
      phase += 1000;
    }
  }

 private:
  static constexpr std::size_t bytes = 1 << 29;
  static constexpr std::int64_t period = 65521;
  static constexpr std::int64_t gap = 272;
  void* start_;
  std::vector<float> values_;
};

inline Numbers read_numbers() {
  std::size_t count = 0;
  std::cin >> count;
  Numbers numbers(count);
  for (std::int64_t& number : numbers) std::cin >> number;
  return numbers;
}

/// Answers requests until the input ends. `prepare` does whatever is not to be timed.
inline void serve(const std::function<Work(const Row&)>& prepare) {
  Arena arena;
  Row row;
  Work work;
  std::cout.precision(9);
  for (std::string request; std::cin >> request; std::cout << '\n' << std::flush) {
    if (request == "time") {
      double budget = 0;
      std::cin >> budget;
      std::cout << best_seconds(work, budget);
      continue;
    }
    std::size_t count = 0;
    std::cin >> count;
    row = {request, read_numbers(), std::vector<Operand>(count)};
    for (Operand& operand : row.operands) operand.shape = read_numbers();
    arena.fill(row.operands);
    work = prepare(row);
    work();
    for (const Operand& operand : row.operands) {
      for (std::int64_t i = 0; i < 256; ++i)
        std::cout << operand.data[i * 2654435761 % operand.cells()] << ' ';
    }
  }
}

}  // namespace bench
