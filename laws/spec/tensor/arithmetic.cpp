// Arithmetic with broadcasting, and its accumulating gradients.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"
#include "oracle/bit_exact/models/shapes.hpp"

namespace kernlaw::laws {
namespace {

const Shape& a_of(const Call& call) { return call.tensor("a").shape; }
const Shape& b_of(const Call& call) { return call.tensor("b").shape; }
Shape common_of(const Call& call) { return *oracle::models::broadcast(a_of(call), b_of(call)); }

std::vector<InputClass> broadcasts() {
  const auto spreads = [](const Shape& shape, const Call& c) {
    return cell_count(shape) < cell_count(common_of(c));
  };
  return {{"one shape", [](const Call& c) { return a_of(c) == b_of(c); }},
          {"a is broadcast", [=](const Call& c) { return spreads(a_of(c), c); }},
          {"b is broadcast", [=](const Call& c) { return spreads(b_of(c), c); }},
          {"both are broadcast", [=](const Call& c) { return spreads(a_of(c), c) && spreads(b_of(c), c); }},
          {"ranks differ", [](const Call& c) { return a_of(c).size() != b_of(c).size(); }},
          {"1 against 0",
           [](const Call& c) { return (cell_count(a_of(c)) == 0) != (cell_count(b_of(c)) == 0); }}};
}

}  // namespace

Laws tensor_arithmetic() {
  struct Row {
    const Operation& forward;
    const Operation& backward;
    std::string sign;
    std::string partials;
    std::string terms;
  };
  constexpr gen::Traits traits = all_tensors | trait::rank_zero | trait::aliased | trait::huge_empty;
  Laws laws;
  for (const Row& row :
       {Row{op::add, op::add_backward, "+", "d_id", "dz to ga and to gb"},
        Row{op::sub, op::sub_backward, "-", "d_id, d_neg", "dz to ga, and 0 - dz to gb"},
        Row{op::mul, op::mul_backward, "*", "d_mul_a, d_mul_b", "dz * b to ga, and dz * a to gb"},
        Row{op::div, op::div_backward, "/", "d_div_a, d_div_b",
            "dz / b to ga, and 0 - dz * ((a / b) / b) to gb"}}) {
    const std::string name(row.forward.name);
    add_operation_laws(
        laws, {.source = derived(document::tensor, name + ", map2, bc_ok"),
               .cells = "The result has the shape that a and b broadcast to, and each cell is a " + row.sign +
                        " b, rounded once.",
               .valid = gen::broadcasting_calls(row.forward),
               .traits = traits,
               .needs = broadcasts(),
               .refusals = name + " refuses shapes that do not broadcast.",
               .invalid = gen::invalid_broadcasting_calls(row.forward),
               .kinds = {Refusal::incompatible_broadcast}});
    add_operation_laws(
        laws,
        {.source = derived(document::tensor, "grad2, " + row.partials),
         .cells = "For each cell of dz in row-major order, the gradient adds " + row.terms +
                  ", every operation rounded.",
         .valid = gen::broadcasting_calls(row.backward),
         .traits = traits,
         .needs = broadcasts(),
         .refusals =
             name +
             "_backward refuses an a and b that do not broadcast, then a dz, ga or gb of the wrong shape.",
         .invalid = gen::invalid_broadcasting_calls(row.backward),
         .kinds = {Refusal::incompatible_broadcast, Refusal::shape_mismatch}});
  }
  const auto sizes = [](const Call& c) {
    return std::pair(c.tensor("g").cells.size(), c.tensor("dz").cells.size());
  };
  add_operation_laws(
      laws,
      {.source = derived(document::tensor, "sum_to"),
       .cells = "Each cell of dz, in row-major order, is added to the cell of g that was broadcast to it.",
       .valid = gen::broadcasting_calls(op::sum_to),
       .traits = all_tensors | trait::rank_zero | trait::huge_empty,
       .needs = {{"one term for each cell", [=](const Call& c) { return sizes(c).first == sizes(c).second; }},
                 {"many terms for each cell",
                  [=](const Call& c) { return sizes(c).first * 8 < sizes(c).second; }},
                 {"no terms", [=](const Call& c) { return sizes(c).first > sizes(c).second; }}},
       .refusals = "sum_to refuses a g that does not broadcast to dz's shape.",
       .invalid = gen::invalid_broadcasting_calls(op::sum_to),
       .kinds = {Refusal::incompatible_broadcast}});
  return laws;
}

}  // namespace kernlaw::laws
