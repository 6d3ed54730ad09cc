// Times the oracle's SGD and impl's Adam scalars, and prints JSON. The SGD words come on standard input.
#include <cmath>
#include <iostream>

#include "kernlaw/impl.hpp"
#include "kernlaw/oracle.hpp"
#include "timing.hpp"

namespace {

using namespace kernlaw;

Tensor read_tensor(Index cells) {
  Tensor tensor{{cells}, std::vector<Word>(cells), {}};
  for (Word& word : tensor.cells) std::cin >> word;
  return tensor;
}

/// 1 - beta^t from exact powers. It takes no gcd, which would cost far more.
double complement_of_power(const Rational& beta, Index t) {
  Natural top;
  Natural bottom;
  mpz_pow_ui(top.get_mpz_t(), beta.get_num_mpz_t(), t);
  mpz_pow_ui(bottom.get_mpz_t(), beta.get_den_mpz_t(), t);
  const Natural scaled = ((bottom - top) << 64) / bottom;
  return std::ldexp(scaled.get_d(), -64);
}

}  // namespace

int main() {
  Index cells = 0;
  Scalar rate;
  std::cin >> cells >> rate.word;
  const Tensor p = read_tensor(cells);
  const Call call = make_call(operation_named("sgd_update"), p, read_tensor(cells), rate);
  Outcome outcome;
  const double oracle_seconds = bench::best_seconds([&] { outcome = oracle::answer(call); }, 0.3);

  const Rational lr(1, 1000);
  const Rational beta1(9, 10);
  const Rational beta2(999, 1000);
  const Rational eps(1, 100000000);
  double step = 0;
  const double exact_seconds = bench::best_seconds(
      [&] {
        step =
            lr.get_d() * std::sqrt(complement_of_power(beta2, 100000)) / complement_of_power(beta1, 100000);
      },
      0.3);
  if (impl::adam_scalars(lr, beta1, beta2, eps, 100000).value().step_size != static_cast<float>(step)) {
    std::cerr << "impl and the exact powers disagree\n";
    return 1;
  }
  double slowest = 0;
  for (Index t = 1; t <= 1000000000; t *= 10) {
    slowest = std::max(
        slowest, bench::best_seconds([&] { impl::adam_scalars(lr, beta1, beta2, eps, t).value(); }, 0.03));
  }

  std::cout << R"({"oracle": )" << oracle_seconds << R"(, "exact_powers": )" << exact_seconds
            << R"(, "adam": )" << slowest << R"(, "words": [)";
  for (Index i = 0; i < cells; ++i) std::cout << (i == 0 ? "" : ",") << outcome.tensors[0].cells[i];
  std::cout << "]}\n";
}
