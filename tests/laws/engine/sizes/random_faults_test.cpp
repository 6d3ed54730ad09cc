// How many faults a default run reaches, of random ones that each need two conditions of a dispatcher.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/repeats.hpp"
#include "laws/engine/law_run.hpp"

namespace kernlaw {
namespace {

/// What a kernel can see of a call.
struct Sighting {
  AxisExtents extents;
  Call outline;
};

struct Condition {
  /// An axis, a tensor or a flag. A fault's two conditions are about two of them.
  std::string about;
  std::string text;
  std::function<bool(const Sighting&)> holds;
  /// The least extent that meets a condition on an axis.
  Index least = 1;
};

Condition on_extent(gen::Draw& draw, const std::string& axis, bool is_of_attention) {
  const bool is_outer = axis == "batch" || axis.ends_with("heads");
  const auto made = [&](const char* relation, Index number, Index least, auto test) {
    return Condition{axis, fmt::format("{} {} {}", axis, relation, number),
                     [=](const Sighting& seen) { return test(seen.extents.at(axis), number); }, least};
  };
  const Index tile = Index{1} << (is_outer ? draw.between(1, 3) : draw.between(3, 7));
  switch (draw.below(is_of_attention ? 5 : 6)) {
    case 0: {
      const Index usual = is_outer ? draw.pick<Index>({1, 2, 3, 4, 8, 16, 32})
                                   : draw.pick<Index>({1, 2, 4, 8, 16, 32, 64, 80, 96, 128, 192, 256});
      return made("==", usual, usual, std::equal_to());
    }
    case 1: {
      const Index threshold = Index{1} << (is_outer ? draw.between(0, 6) : draw.between(3, 15));
      return made(">", threshold, threshold + 1, std::greater());
    }
    case 2:
      return made("<=", tile, 1, std::less_equal());
    case 3:
      return made("is a multiple of", tile, tile, [](Index extent, Index of) { return extent % of == 0; });
    case 4:
      return made("has a tail past", tile, tile + 1,
                  [](Index extent, Index of) { return extent > of && extent % of != 0; });
    default: {
      // No axis of attention is a model's width.
      const auto width = draw.pick<Index>({768, 1024, 2048, 4096, 5120, 7168, 14336, 32000});
      return made("==", width, width, std::equal_to());
    }
  }
}

Condition on_layout(gen::Draw& draw, const std::string& name) {
  using Test = bool (*)(const Tensor&, const Strides&);
  const auto [text, test] = draw.pick<std::pair<const char*, Test>>({
      {"misaligned", [](const Tensor& tensor, const Strides&) { return tensor.layout.offset % 8 != 0; }},
      {"transposed", [](const Tensor& tensor, const Strides& strides) {
         const std::size_t rows = strides.size() - 2;
         return strides[rows] == 1 && tensor.shape[rows] > 1 && strides.back() > 1;
       }},
      {"padded", [](const Tensor& tensor, const Strides& strides) {
         return strides.back() == 1 && std::cmp_greater(strides[strides.size() - 2], tensor.shape.back());
       }},
      {"strided", [](const Tensor&, const Strides& strides) { return strides.back() > 1; }},
      {"contiguous", [](const Tensor& tensor, const Strides&) { return tensor.layout == Layout{}; }},
  });
  return {name, fmt::format("{} is {}", name, text), [name, test = test](const Sighting& seen) {
            const Tensor& tensor = seen.outline.tensor(name);
            return test(tensor, placement(tensor).strides);
          }};
}

Condition draw_condition(gen::Draw& draw, const Signature& signature) {
  if (!draw.one_in(4)) {
    const std::string& axis = signature.axes[draw.below(signature.axes.size())];
    return on_extent(draw, axis, signature.name == "attention");
  }
  while (true) {
    const Operand& parameter = signature.parameters[draw.below(signature.parameters.size())];
    if (parameter.is_tensor()) return on_layout(draw, parameter.name);
    if (parameter.kind != Kind::flag) continue;
    const Index value = draw.below(2);
    return {parameter.name, fmt::format("{} is {}", parameter.name, value),
            [=](const Sighting& seen) { return seen.outline.index(parameter.name) == value; }};
  }
}

/// Past 2^25 cells in a tensor, a default run promises nothing. The heads are a multiple of the kv_heads.
bool can_be_met(const Operation& operation, const Condition& first, const Condition& second) {
  if (first.about == second.about || (first.about.ends_with("heads") && second.about.ends_with("heads")))
    return false;
  gen::Extents extents;
  for (const std::string& axis : signature_of(operation).axes)
    extents.push_back(axis == first.about ? first.least : axis == second.about ? second.least : 1);
  return gen::Geometry(operation).cells(extents) <= Index{1} << 25;
}

std::vector<Sighting> default_run(const Law& law, std::uint64_t seed) {
  const SubjectInfo subject{.offers = {{law.cases.operation, {}}}, .elements = {Element::bfloat16}};
  const Property property(law, subject, max_cells, promise::none, Element::bfloat16);
  std::vector<Sighting> seen;
  const auto add = [&](const Call& call) {
    Call outline = whole_outline(call);
    seen.push_back({*axis_extents(outline), std::move(outline)});
  };
  for (Index number = 0; number < full_run_cases; ++number) {
    if (const gen::Case call = property.case_at(seed, number)) add(*call);
  }
  const SizedCases sized(property, seed, {});
  for (const gen::PlannedCase& planned : sized.plan()) add(sized.planner().outline(planned));
  return seen;
}

TEST(RandomFaults, ADefaultRunReaches95PercentOf300) {
  constexpr Index faults_of_an_operation = 100;
  const char* given_seed = std::getenv("KERNLAW_SEED");
  const std::uint64_t seed = given_seed != nullptr ? std::stoull(given_seed) : 1;
  const gen::Scope scope;
  gen::Draw draw(seed, gen::Size::small, 0, scope);
  std::vector<std::string> missed;
  for (const char* name : {"softmax_cells", "matmul_cells", "attention_cells"}) {
    const Law& law = law_named(name);
    const std::vector<Sighting> seen = default_run(law, seed);
    for (Index faults = 0; faults < faults_of_an_operation;) {
      const Condition first = draw_condition(draw, signature_of(*law.cases.operation));
      const Condition second = draw_condition(draw, signature_of(*law.cases.operation));
      if (!can_be_met(*law.cases.operation, first, second)) continue;
      ++faults;
      if (std::ranges::none_of(seen,
                               [&](const Sighting& one) { return first.holds(one) && second.holds(one); }))
        missed.push_back(fmt::format("{}: {} and {}", name, first.text, second.text));
    }
  }
  std::string list;
  for (const std::string& fault : missed) list += fault + "\n";
  if (given_seed != nullptr) fmt::print("{}reached {} of 300\n", list, 300 - missed.size());
  EXPECT_LE(missed.size(), 15U) << list;
}

}  // namespace
}  // namespace kernlaw
