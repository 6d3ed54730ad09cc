// The C++ side of the line protocol that kernels.py describes.
#pragma once

#include <sys/mman.h>

#include <bit>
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

/// The type of every cell in one process.
enum class Dtype : std::uint8_t { float32, bfloat16, float16 };

/// From a contestant's arguments, which are its threads and perhaps a 16-bit type.
inline Dtype dtype_in(int count, char** arguments) {
  if (count < 3) return Dtype::float32;
  return std::string(arguments[2]) == "bfloat16" ? Dtype::bfloat16 : Dtype::float16;
}

/// Cut toward zero. The value is normal in both types.
inline std::uint16_t half_bits(float value, Dtype dtype) {
  const auto word = std::bit_cast<std::uint32_t>(value);
  if (dtype == Dtype::bfloat16) return static_cast<std::uint16_t>(word >> 16);
  return static_cast<std::uint16_t>((word >> 16 & 0x8000) | (((word & 0x7fffffff) >> 13) - (112 << 10)));
}

/// A float16's infinity comes out as 2^16.
inline float half_value(std::uint32_t bits, Dtype dtype) {
  if (dtype == Dtype::bfloat16) return std::bit_cast<float>(bits << 16);
  return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112F;
}

struct Operand {
  float* data;
  /// The same address, for a 16-bit type.
  std::uint16_t* halves;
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
  explicit Arena(Dtype dtype)
      : dtype_(dtype),
        start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
    madvise(start_, bytes, MADV_HUGEPAGE);
    for (std::int64_t i = 0; i < period; ++i) {
      const std::int64_t mixed = i * i * 40503 % period;
      values_.push_back(static_cast<float>(1024 + mixed % 2048) /
                        (mixed / 2048 % 2 == 0 ? 2048.0F : -2048.0F));
      halves_.push_back(half_bits(values_.back(), dtype));
    }
  }

  void fill(std::vector<Operand>& operands) {
    auto* next = static_cast<float*>(start_);
    std::int64_t phase = 0;
    for (Operand& operand : operands) {
      operand.data = next;
      operand.halves = reinterpret_cast<std::uint16_t*>(next);
      next += (operand.cells() + 15) / 16 * 16 + gap;
      if (next > static_cast<float*>(start_) + bytes / sizeof(float)) throw std::bad_alloc();
      for (std::int64_t done = 0; done < operand.cells(); done += period - phase) {
        const std::int64_t count = std::min(period - phase, operand.cells() - done);
        if (dtype_ == Dtype::float32) {
          std::copy_n(values_.begin() + phase, count, operand.data + done);
        } else {
          std::copy_n(halves_.begin() + phase, count, operand.halves + done);
        }
      }
      phase += 1000;
    }
  }

 private:
  static constexpr std::size_t bytes = 1 << 29;
  static constexpr std::int64_t period = 65521;
  static constexpr std::int64_t gap = 272;
  Dtype dtype_;
  void* start_;
  std::vector<float> values_;
  std::vector<std::uint16_t> halves_;
};

inline Numbers read_numbers() {
  std::size_t count = 0;
  std::cin >> count;
  Numbers numbers(count);
  for (std::int64_t& number : numbers) std::cin >> number;
  return numbers;
}

/// Answers requests until the input ends. `prepare` does whatever is not to be timed.
inline void serve(const std::function<Work(const Row&)>& prepare, Dtype dtype = Dtype::float32) {
  Arena arena(dtype);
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
      for (std::int64_t i = 0; i < 256; ++i) {
        const std::int64_t at = i * 2654435761 % operand.cells();
        std::cout << (dtype == Dtype::float32 ? operand.data[at] : half_value(operand.halves[at], dtype))
                  << ' ';
      }
    }
  }
}

}  // namespace bench
