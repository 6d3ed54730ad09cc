#include "oracle/intervals/fast/doubles.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace kernlaw::oracle::intervals {
namespace {

/// With these limits, a thread keeps at most 32 MiB of spare arrays.
constexpr int size_classes = 18;
constexpr std::size_t most_spares = 16;

/// A vector that straddles two cache lines takes twice as long to load or store.
constexpr std::align_val_t cache_line{64};

double* new_array(Index count) {
  return static_cast<double*>(operator new(count * sizeof(double), cache_line));
}

struct DeleteArray {
  void operator()(double* cells) const { operator delete(cells, cache_line); }
};

struct Spares {
  std::array<std::unique_ptr<double[], DeleteArray>, most_spares> arrays;
  std::size_t count = 0;
};

Spares* spares_of(int size_class) {
  thread_local std::array<Spares, size_classes> spares;
  return size_class < size_classes ? &spares[size_class] : nullptr;
}

}  // namespace

void KeepForReuse::operator()(double* cells) const {
  std::unique_ptr<double[], DeleteArray> array(cells);
  Spares* spares = spares_of(size_class);
  if (spares != nullptr && spares->count < most_spares) spares->arrays[spares->count++] = std::move(array);
}

Doubles some_doubles(Index count) {
  const auto size_class = static_cast<int>(std::bit_width(count));
  Spares* spares = spares_of(size_class);
  if (spares == nullptr) return {new_array(count), {size_class}};
  if (spares->count == 0) return {new_array(Index{1} << size_class), {size_class}};
  return {spares->arrays[--spares->count].release(), {size_class}};
}

Doubles zero_doubles(Index count) {
  Doubles zeros = some_doubles(count);
  std::fill_n(zeros.get(), count, 0.0);
  return zeros;
}

}  // namespace kernlaw::oracle::intervals
