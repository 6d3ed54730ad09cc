// Times a cell law on one large call of impl in each element type, and prints JSON: cells a second by law and
// type.
#include <iostream>

#include "generators/draw/draw.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/property.hpp"
#include "timing.hpp"

namespace {

using namespace kernlaw;

constexpr Index side = 256;
constexpr int rounds = 12;
constexpr double seconds_a_turn = 0.03;

/// The first tensor of each has side * side cells.
std::vector<Call> calls_in(Element element) {
  gen::Scope scope;
  scope.element = element;
  scope.limits.layouts = 0;
  gen::Draw draw(1, gen::Size::large, 0, scope);
  draw.palette = gen::Palette::ordinary;
  const Tensor a = draw.tensor({1, side, side}, true);
  const Tensor b = draw.tensor({1, side, side});
  return {make_call(op::sgd_update, a, b, Scalar{word_of(0.01F)}),
          make_call(op::slice, a, Index{2}, Index{1}, side, Index{1}), make_call(op::add, a, b),
          make_call(op::sum_axis, a, Index{2}, Index{0}), make_call(op::bmm, a, draw.tensor({1, side, 16}))};
}

double seconds_to_judge(Subject& subject, const Law& law, const Call& call, Element element) {
  const Property property(law, subject.info(), max_cells, promise::none, element);
  Probe probe(subject);
  const auto judge = [&] {
    if (property.check(probe, call, freedom::none).status != Verdict::Status::passed)
      throw std::runtime_error(law.name + " did not pass");
  };
  return bench::best_seconds(judge, seconds_a_turn);
}

}  // namespace

int main() {
  impl::set_threads(1);
  const std::unique_ptr<Subject> subject = impl::subject();
  std::vector<std::vector<Call>> calls;
  for (const Element element : bit_exact_dtypes) calls.push_back(calls_in(element));
  for (std::size_t number = 0; number < calls[0].size(); ++number) {
    const Law& law = law_named(std::string(calls[0][number].operation->name) + "_cells");
    std::vector<double> best(calls.size(), 0);
    // The types take turns, since a shared machine's speed drifts.
    for (int round = 0; round < rounds; ++round) {
      for (std::size_t i = 0; i < calls.size(); ++i)
        best[i] = std::max(
            best[i], side * side / seconds_to_judge(*subject, law, calls[i][number], bit_exact_dtypes[i]));
    }
    std::cout << (number == 0 ? "{\"" : ", \"") << law.name << "\": ";
    for (std::size_t i = 0; i < calls.size(); ++i)
      std::cout << (i == 0 ? "{\"" : ", \"") << name_of(bit_exact_dtypes[i]) << "\": " << best[i];
    std::cout << '}';
  }
  std::cout << "}\n";
}
