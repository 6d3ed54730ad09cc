// The yardsticks as a contestant: plain loops in the documented order, and the limits of the machine.
#include <hwy/highway.h>

#include <thread>

#include "contestant.hpp"

namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

constexpr hn::ScalableTag<float> d;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));

float ordered_sum(const float* cells, int64_t count) { return std::accumulate(cells, cells + count, 0.0F); }

float paired_sum(std::vector<float>& terms) {
  for (std::size_t width = 1; width < terms.size(); width *= 2) {
    for (std::size_t i = 0; i + width < terms.size(); i += 2 * width) terms[i] += terms[i + width];
  }
  return terms[0];
}

/// The group is a whole number of rows, and divides the plane.
void bias_gradient(const bench::Operand& x, int64_t group, float* out) {
  const int64_t plane = x.shape[2] * x.shape[3];
  std::vector<float> images(x.shape[0]);
  std::vector<float> ranges(plane / group);
  for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
    for (int64_t image = 0; image < x.shape[0]; ++image) {
      const float* cells = x.data + (image * x.shape[1] + channel) * plane;
      for (int64_t i = 0; i < plane / group; ++i) ranges[i] = ordered_sum(cells + i * group, group);
      images[image] = paired_sum(ranges);
    }
    out[channel] = paired_sum(images);
  }
}

/// So many multiplications and as many additions, on registers alone.
void multiply_and_add(int64_t count, float* cells) {
  constexpr int chains = 6;
  const auto one = hn::Set(d, cells[0] / cells[0]);
  hn::Vec<decltype(d)> products[chains];
  hn::Vec<decltype(d)> sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = products[i] = hn::LoadU(d, cells + i * lanes);
  for (int64_t done = 0; done < count; done += chains * lanes) {
    for (int i = 0; i < chains; ++i) {
      products[i] = hn::Mul(products[i], one);
      sums[i] = hn::Add(sums[i], products[i]);
    }
  }
  for (int i = 0; i < chains; ++i) hn::StoreU(sums[i], d, cells + (chains + i) * lanes);
}

/// Calls body(begin, end) on equal parts of [0, count), one for each thread.
template <class Body>
bench::Work in_parts(int64_t threads, int64_t count, const Body& body) {
  return [=] {
    std::vector<std::jthread> others;
    for (int64_t i = 1; i < threads; ++i)
      others.emplace_back(body, count / threads * i, count / threads * (i + 1));
    body(0, count / threads);
  };
}

bench::Work prepare(int64_t threads, const bench::Row& row) {
  const std::string& name = row.operation;
  const bench::Operand& x = row.operands[0];
  float* out = row.operands.back().data;
  if (name == "sum_all") return [=] { *out = ordered_sum(x.data, x.cells()); };
  if (name == "conv_bias_backward") return [=, group = row.numbers[0]] { bias_gradient(x, group, out); };
  if (name == "sum_axis") {
    return [=] {
      for (int64_t i = 0; i < x.shape[0]; ++i) out[i] = ordered_sum(x.data + i * x.shape[1], x.shape[1]);
    };
  }
  if (name == "peak") return [out, count = row.numbers[0]] { multiply_and_add(count, out); };
  if (name == "copy") {
    return in_parts(threads, x.cells(), [out, a = x.data](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; i += lanes) hn::Stream(hn::Load(d, a + i), d, out + i);
    });
  }
  if (name == "triad") {
    return in_parts(
        threads, x.cells(), [out, a = x.data, b = row.operands[1].data](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; i += lanes) {
            hn::Stream(hn::MulAdd(hn::Set(d, bench::rate), hn::Load(d, a + i), hn::Load(d, b + i)), d,
                       out + i);
          }
        });
  }
  throw std::invalid_argument("no such operation: " + name);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  bench::serve([threads = std::stoi(arguments[1])](const bench::Row& row) { return prepare(threads, row); });
}
