#include "oracle/intervals/fast/doubles.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace kernlaw::oracle::intervals {
namespace {

/// With these limits, a thread keeps at most 32 MiB of spare arrays.
constexpr int size_classes = 18;
constexpr std::size_t most_spares = 16;

struct Spares {
  std::array<std::unique_ptr<double[]>, most_spares> arrays;
  std::size_t count = 0;
};

Spares* spares_of(int size_class) {
  thread_local std::array<Spares, size_classes> spares;
  return size_class < size_classes ? &spares[size_class] : nullptr;
}

}  // namespace

void KeepForReuse::operator()(double* cells) const {
  std::unique_ptr<double[]> array(cells);
  Spares* spares = spares_of(size_class);
  if (spares != nullptr && spares->count < most_spares) spares->arrays[spares->count++] = std::move(array);
}

Doubles some_doubles(Index count) {
  const auto size_class = static_cast<int>(std::bit_width(count));
  Spares* spares = spares_of(size_class);
  if (spares == nullptr) return {new double[count], {size_class}};
  if (spares->count == 0) return {new double[Index{1} << size_class], {size_class}};
  return {spares->arrays[--spares->count].release(), {size_class}};
}

Doubles zero_doubles(Index count) {
  Doubles zeros = some_doubles(count);
  std::fill_n(zeros.get(), count, 0.0);
  return zeros;
}

}  // namespace kernlaw::oracle::intervals
