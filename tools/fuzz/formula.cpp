#include "formulas/library.hpp"
#include "formulas/sizes.hpp"
#include "tools/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  using namespace kernlaw::formulas;
  const Source source{"fuzz.kl", {data, size}};
  const auto written = fuzz::accepted([&] { return syntax::parse(source); });
  if (!written) return 0;
  const auto shared = std::make_shared<const Source>(source);
  for (const syntax::Formula& formula : *written) {
    fuzz::require(syntax::parse({"printed.kl", syntax::print(formula)}) == std::vector{formula},
                  "the formula changes when it is printed");
    const auto program = fuzz::accepted([&] { return checked(formula, shared); });
    if (!program) continue;
    const Signature signature(program->name(), program->parameters, program->results,
                              std::make_shared<const Program>(*program));
    for (const Index extent : {Index{1}, Index{6}, max_index}) {
      Sizes sizes{std::vector(program->axes.size(), extent), std::vector(program->parameters.size(), extent)};
      solve_hidden(*program, sizes);
      if (derive(*program, sizes)) fuzz::require(work_of(*program, sizes) > 0, "the formula is no work");
    }
  }
  return 0;
}
