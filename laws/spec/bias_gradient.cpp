// A convolution's bias gradient: its source, its ranges, its traversal and its values.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

const Shape& source_shape(const Call& call) { return call.tensor("d").shape; }

/// The probe compares the source, and all around it, after every call.
void check_source_kept(Probe& subject, const Call& call) { subject.accepted(call); }

void check_only_addressed(Probe& subject, const Call& call) {
  const Tensor& after = subject.result(call);
  Tensor expected = call.tensor("result");
  const auto first = static_cast<std::ptrdiff_t>(call.index("position"));
  std::copy_n(after.cells.begin() + first, call.index("remaining"), expected.cells.begin() + first);
  subject.expect_equal("result", after, expected, Sameness::bits);
}

void check_ranges(Probe& subject, const Call& call) {
  const std::vector<Natural>& ranges = numbers(subject, call, 0);
  const Index columns = call.index("columns");
  const Index group = call.index("group");
  const Index plane = call.index("rows") * columns;
  Index covered = 0;
  for (std::size_t i = 0; i + 1 < ranges.size(); i += 2) {
    subject.expect(covered < plane, "a range lies past the plane");
    subject.expect_equal("a range's start", ranges[i], covered);
    const Index length = columns <= group ? std::min(group / columns * columns, plane - covered)
                                          : std::min(group, columns - covered % columns);
    subject.expect_equal("a range's length", ranges[i + 1], length);
    covered += length;
  }
  subject.expect_equal("the number of cells in the ranges", covered, plane);
}

/// On small integers every order gives the exact sum, so a cell that is missed or counted twice shows.
void check_each_cell_once(Probe& subject, const Call& call) {
  const Tensor& d = call.tensor("d");
  std::vector<float> sums(d.shape[1]);
  for (std::size_t i = 0; i < d.cells.size(); ++i)
    sums[i / (d.shape[2] * d.shape[3]) % d.shape[1]] += float_of(d.cells[i]);
  Tensor expected{{sums.size()}, {}};
  for (const float sum : sums) expected.cells.push_back(stored(subject, word_of(sum)));
  subject.expect_equal("out", subject.result(call), expected, Sameness::value);
}

void check_channel_alone(Probe& subject, const Call& call) {
  const Index channel = some_row(call, source_shape(call)[1]);
  const Tensor expected = window(subject.result(call), 0, channel, 1);
  const Call alone =
      make_call(op::conv_bias_backward, window(call.tensor("d"), 1, channel, 1), call.index("group"));
  subject.expect_same(promise::batch_invariant, "alone, out", subject.result(alone), expected);
}

}  // namespace

Laws bias_gradient() {
  const std::vector<InputClass> groups{
      {"rows are cut", [](const Call& c) { return source_shape(c)[3] > c.index("group"); }},
      {"several rows in a range",
       [](const Call& c) { return source_shape(c)[2] > 1 && 2 * source_shape(c)[3] <= c.index("group"); }},
      {"an odd number of images",
       [](const Call& c) { return source_shape(c)[0] % 2 == 1 && source_shape(c)[0] > 1; }},
      {"no images", [](const Call& c) { return source_shape(c)[0] == 0 && source_shape(c)[1] > 0; }}};
  const std::vector<InputClass> traversals{
      {"the kernel's reader", [](const Call& c) { return c.index("reader") == 0; }},
      {"another reader", [](const Call& c) { return c.index("reader") > 0; }},
      {"nothing remains", [](const Call& c) { return c.index("remaining") == 0; }},
      {"index > 0", [](const Call& c) { return c.index("index") > 0 && c.index("remaining") > 0; }},
      {"position > 0", [](const Call& c) { return c.index("position") > 0 && c.index("remaining") > 0; }}};
  const std::string readers =
      "The readers tried are the kernel's own, and ones that rotate a plane and flip signs. The ranges are "
      "those of a group, and the channels and result cells exist.";
  const auto on_written = [&](const char* name, Source source, const char* says, const Check& check) {
    return Law{name,
               std::move(source),
               says,
               readers,
               std::string_view(name) == "bias_written_values" ? gen::bias_written_calls()
                                                               : gen::everyday(gen::bias_written_calls()),
               is_valid,
               everyday_tensors,
               traversals,
               {{{&op::bias_written}, check}}};
  };
  Laws laws{
      {.name = "bias_source_unchanged",
       .source = stated(document::bias, "bias, bias_owner"),
       .says = "The bias kernel leaves its source unchanged.",
       .cases = gen::everyday(gen::bias_calls()),
       .premise = is_valid,
       .traits = everyday_tensors,
       .needs = groups,
       .routes = {{{&op::conv_bias_backward}, check_source_kept}}},
      on_written("bias_written_source_unchanged", stated(document::bias, "written_source, stored_source"),
                 "The traversal leaves its source unchanged, over any reader that does so itself.",
                 check_source_kept),
      on_written("bias_written_only_addressed", derived(document::bias, "written"),
                 "The traversal writes `remaining` result cells from `position` on, and no other.",
                 check_only_addressed),
      on_written("bias_written_values", derived(document::bias, "written, element"),
                 "The traversal stores, from `position` on, the grouped sums of what its reader gives for "
                 "the channels from `index` on.",
                 &Probe::conforms),
      {.name = "bias_ranges_cover_plane",
       .source = derived(document::bias, "ranges"),
       .says = "The ranges cover a plane once and in order: as many whole rows as fit in a group, or else "
               "each row in pieces of a group.",
       .cases = gen::bias_range_calls(),
       .premise =
           [](const Call& call) {
             return call.index("group") > 0 &&
                    call.index("rows") * call.index("columns") / call.index("group") <= 4096;
           },
       .needs = {{"rows are cut", [](const Call& c) { return c.index("columns") > c.index("group"); }},
                 {"a row is a group", [](const Call& c) { return c.index("columns") == c.index("group"); }},
                 {"several rows in a range",
                  [](const Call& c) {
                    return c.index("rows") > 1 && 2 * c.index("columns") <= c.index("group");
                  }},
                 {"an empty plane", [](const Call& c) { return c.index("rows") * c.index("columns") == 0; }}},
       .routes = {{{&op::bias_ranges}, check_ranges}}},
      {.name = "bias_counts_each_cell_once",
       .source = derived(document::bias, "bias, ranges"),
       .says = "On small integers, each channel's result is the exact sum of its cells.",
       .cases = gen::exact(gen::bias_calls()),
       .premise = [](const Call& call) { return gen::is_exact(call) && is_valid(call); },
       .traits = trait::layouts | trait::past_tile,
       .needs = groups,
       .routes = {{{&op::conv_bias_backward}, check_each_cell_once}}},
      {.name = "bias_channel_alone",
       .source = derived(document::bias, "bias, element"),
       .says = "A channel gives the same bits alone as among the others.",
       .cases = gen::everyday(gen::bias_calls()),
       .premise = is_valid,
       .traits = trait::words | trait::past_tile,
       .routes = {{{&op::conv_bias_backward},
                   check_channel_alone,
                   [](const Call& c) { return source_shape(c)[1] > 0; }}}},
  };
  add_operation_laws(
      laws, {.source = derived(document::bias, "bias, element, ranges"),
             .cells = "There is one sum for each channel. Each range is a left fold from +0; an image's "
                      "ranges are added in neighbouring pairs, again and again, and then the images are.",
             .valid = gen::bias_calls(),
             .traits = all_tensors | trait::huge_empty,
             .needs = groups,
             .refusals = "conv_bias_backward refuses a source not of rank 4, then a group of 0.",
             .invalid = gen::invalid_bias_calls(),
             .kinds = {Refusal::shape_mismatch, Refusal::invalid_argument}});
  return laws;
}

}  // namespace kernlaw::laws
