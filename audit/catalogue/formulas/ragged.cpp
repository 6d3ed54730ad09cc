// Attention over sequences that lie end to end, and over pages.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

enum class RaggedForm : std::uint8_t {
  plain,
  split_keys,
  // The rest are wrong.
  masked_split,
  whole_last_page,
  consecutive_pages,
  stops_at_empty,
  mask_from_start,
};

/// One query against the keys and values in those rows. Under `split_keys`, each 64 of the `capacity` get a
/// softmax of their own, and those are merged.
void attend(const Arrays& arrays, Index query, const std::vector<Index>& rows, Index capacity,
            RaggedForm form) {
  const Row q = arrays["q"][query], out = arrays["out"][query];
  const Matrix k = arrays["k"], v = arrays["v"];
  const float scale = arrays.scalar("scale");
  Floats scores(capacity, -HUGE_VALF);
  for (Index m = 0; m < rows.size(); ++m) scores[m] = dot(q, k[rows[m]]) * scale;
  const bool is_split = form == RaggedForm::split_keys || form == RaggedForm::masked_split;
  const Index split = is_split ? 64 : capacity;
  const float top = std::ranges::max(scores);
  float total = 0;
  std::ranges::fill(out, 0.0F);
  for (Index first = 0; first < (form == RaggedForm::masked_split ? capacity : rows.size()); first += split) {
    const Row own = tile_of(scores, first, split);
    const float own_top = std::ranges::max(own);
    const float share = std::exp(own_top - top);
    for (Index m = 0; m < own.size(); ++m) {
      const float weight = std::exp(own[m] - own_top) * share;
      total += weight;
      if (first + m < rows.size()) add_scaled(out, weight, v[rows[first + m]]);
    }
  }
  for (float& cell : out) cell /= total;
}

void varlen_attention(const Arrays& arrays, RaggedForm form) {
  const Row starts = arrays["starts"].cells();
  const Index heads = arrays.shape("q")[1], kv_heads = arrays.shape("k")[1];
  const bool is_causal = arrays.integer("causal") != 0;
  for (Index sequence = 0; sequence + 1 < starts.size(); ++sequence) {
    const auto first = static_cast<Index>(starts[sequence]), end = static_cast<Index>(starts[sequence + 1]);
    if (first == end && form == RaggedForm::stops_at_empty) return;
    for (Index query = first * heads; query < end * heads; ++query) {
      const Index token = query / heads + (form == RaggedForm::mask_from_start ? first : 0);
      std::vector<Index> rows;
      for (Index m = first; m < end && (!is_causal || m <= token); ++m)
        rows.push_back(m * kv_heads + query % heads / (heads / kv_heads));
      attend(arrays, query, rows, rows.size(), form);
    }
  }
}

void paged_attention(const Arrays& arrays, RaggedForm form) {
  const Matrix table = arrays["table"];
  const Row lens = arrays["lens"].cells();
  const Shape& cache = arrays.shape("k");
  const Index heads = arrays.shape("q")[1], page = cache[1], kv_heads = cache[2];
  for (Index query = 0; query < lens.size() * heads; ++query) {
    const Row pages = table[query / heads];
    auto length = static_cast<Index>(lens[query / heads]);
    if (form == RaggedForm::whole_last_page) length = (length + page - 1) / page * page;
    std::vector<Index> rows;
    for (Index m = 0; m < length; ++m) {
      const Index place = form == RaggedForm::consecutive_pages
                              ? (static_cast<Index>(pages[0]) + m / page) % cache[0]
                              : static_cast<Index>(pages[m / page]);
      rows.push_back((place * page + m % page) * kv_heads + query % heads / (heads / kv_heads));
    }
    attend(arrays, query, rows, pages.size() * page, form);
  }
}

}  // namespace

void add_ragged(Section& section) {
  using enum RaggedForm;
  const bool has_faults = section.element == Element::bfloat16;
  const Scalar unscaled{one};
  section.plain("varlen_attention", with(varlen_attention, plain));
  if (has_faults) {
    const faults::Pattern zeros = tensor({3, 1, 1}, {0});
    section.fault("stops-at-empty", "It stops at the first empty sequence.",
                  with(varlen_attention, stops_at_empty),
                  {zeros, zeros, tensor({3, 1, 1}), tensor({3}, {0, 0, 3}), unscaled, Index{0}});
    section.fault("mask-from-start",
                  "The causal mask compares a query's place among all tokens with a key's in its sequence.",
                  with(varlen_attention, mask_from_start),
                  {zeros, zeros, tensor({3, 1, 1}), tensor({3}, {0, 1, 3}), unscaled, Index{1}});
  }
  section.plain("paged_attention", with(paged_attention, plain));
  if (!has_faults) return;
  section.right("split-keys", "Each 64 keys get a softmax of their own.", with(paged_attention, split_keys));
  const auto fault = [&](std::string_view kind, std::string says, RaggedForm form, Index page, float length) {
    section.fault(kind, std::move(says), with(paged_attention, form),
                  {tensor({1, 1, 1}, {0}), tensor({2, page, 1, 1}, {0}), tensor({2, page, 1, 1}),
                   tensor({1, 2}, {0}), tensor({1}, {length}), unscaled});
  };
  fault("masked-split", "A split that lies wholly past the length gives NaN.", masked_split, 64, 1);
  fault("whole-last-page", "The last page is read to its end.", whole_last_page, 2, 1);
  fault("consecutive-pages", "A sequence's pages are taken to follow its first.", consecutive_pages, 1, 2);
}

}  // namespace kernlaw::formula_kernels
