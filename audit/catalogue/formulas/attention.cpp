// Attention and its gradient, whole rows at a time and by tiles of keys.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

constexpr Index key_tile = 64;

enum class AttentionForm : std::uint8_t {
  plain,
  flash,
  flash_exp2,
  split_keys,
  // The rest are wrong.
  masked_tile,
  padded_keys,
  mask_off_by_one,
  heads_interleaved,
  rescale_lost,
  always_causal,
  group_stored,
  fused_exponent,
};

/// One head of queries, and the keys and values that it shares.
class Head {
 public:
  Head(const Arrays& arrays, Index number, AttentionForm form)
      : arrays_(arrays),
        number_(number),
        group_(arrays.shape("q")[1] / arrays.shape("k")[1]),
        form(form),
        scale(arrays.scalar("scale")),
        is_causal(arrays.integer("causal") != 0 || form == AttentionForm::always_causal),
        q(own("q")),
        k(shared("k")),
        v(shared("v")) {}

  Matrix own(std::string_view name) const { return slice(name, number_); }
  Matrix shared(std::string_view name) const {
    if (form != AttentionForm::heads_interleaved) return slice(name, number_ / group_);
    const Index kv_heads = arrays_.shape("k")[1];
    return slice(name, number_ / (kv_heads * group_) * kv_heads + number_ % kv_heads);
  }
  bool is_first_of_group() const { return number_ % group_ == 0; }

  float score(Index query, Index key) const {
    if (is_causal && key > query + (form == AttentionForm::mask_off_by_one ? 1 : 0)) return -HUGE_VALF;
    if (key >= k.rows) return form == AttentionForm::padded_keys ? 0 : -HUGE_VALF;
    return dot(q[query], k[key]) * (form == AttentionForm::flash_exp2 ? scale * log2e : scale);
  }
  float exp(float difference) const {
    return form == AttentionForm::flash_exp2 ? std::exp2(difference) : std::exp(difference);
  }
  float log(float total) const {
    return form == AttentionForm::flash_exp2 ? std::log2(total) : std::log(total);
  }
  /// A factor on its way into a matrix unit.
  float operand(float value) const { return form == AttentionForm::plain ? value : arrays_.cast(value); }

 private:
  Matrix slice(std::string_view name, Index head) const {
    const Shape& shape = arrays_.shape(name);
    return {arrays_[name].data + head * shape[2] * shape[3], shape[2], shape[3]};
  }

  const Arrays& arrays_;
  const Index number_;
  const Index group_;

 public:
  const AttentionForm form;
  const float scale;
  const bool is_causal;
  const Matrix q, k, v;
};

/// Each gives the logarithm of the row's sum of exponentials.
float attend_whole_row(const Head& head, Index query, Row out) {
  Floats e(head.k.rows);
  for (Index key = 0; key < e.size(); ++key) e[key] = head.score(query, key);
  const float top = std::ranges::max(e);
  for (float& cell : e) cell = std::exp(cell - top);
  const float total = sum_in_order(e.size(), [&](Index key) { return e[key]; });
  std::ranges::fill(out, 0.0F);
  for (Index key = 0; key < e.size(); ++key) add_scaled(out, e[key] / total, head.v[key]);
  return top + std::log(total);
}

float attend_by_tiles(const Head& head, Index query, Row out) {
  using enum AttentionForm;
  // Split kernels take each tile from its own maximum, and merge. The others go by the running one.
  const bool is_split = head.form == split_keys || head.form == masked_tile;
  float top = -HUGE_VALF, total = 0;
  std::ranges::fill(out, 0.0F);
  std::array<float, key_tile> scores{};
  Floats part(out.size());
  for (Index first = 0; first < head.k.rows; first += key_tile) {
    const Index keys = std::min(key_tile, head.k.rows - first);
    const Row s = Row(scores).first(head.form == padded_keys ? key_tile : keys);
    for (Index i = 0; i < s.size(); ++i) s[i] = head.score(query, first + i);
    const float tile_top = std::ranges::max(s);
    if (tile_top == -HUGE_VALF && head.form != masked_tile) continue;
    const float new_top = std::max(top, tile_top), base = is_split ? tile_top : new_top;
    for (float& cell : s) cell = head.exp(cell - base);
    std::ranges::fill(part, 0.0F);
    for (Index i = 0; i < keys; ++i) add_scaled(part, head.operand(s[i]), head.v[first + i]);
    const float kept = head.exp(top - new_top), gained = head.exp(base - new_top);
    total = total * kept + gained * sum_in_lanes(s.size(), [&](Index i) { return s[i]; });
    for (Index i = 0; i < out.size(); ++i)
      out[i] = out[i] * (head.form == rescale_lost ? 1 : kept) + gained * part[i];
    top = new_top;
  }
  for (float& cell : out) cell /= total;
  return top + head.log(total);
}

/// The scale is fused into the subtraction, so the largest score is left with the rounding of its own
/// product.
float attend_with_fused_exponent(const Head& head, Index query, Row out) {
  Floats s(head.is_causal ? std::min(head.k.rows, query + 1) : head.k.rows);
  for (Index key = 0; key < s.size(); ++key) s[key] = dot(head.q[query], head.k[key]);
  const float factor = head.scale * log2e, top = std::ranges::max(s) * factor;
  for (float& cell : s) cell = std::exp2(std::fma(cell, factor, -top));
  const float total = sum_in_order(s.size(), [&](Index key) { return s[key]; });
  std::ranges::fill(out, 0.0F);
  for (Index key = 0; key < s.size(); ++key) add_scaled(out, s[key] / total, head.v[key]);
  return top + std::log2(total);
}

float attend(const Head& head, Index query, Row out) {
  if (head.form == AttentionForm::fused_exponent) return attend_with_fused_exponent(head, query, out);
  return (head.form == AttentionForm::plain ? attend_whole_row : attend_by_tiles)(head, query, out);
}

Index heads_in(const Arrays& arrays) { return arrays.shape("q")[0] * arrays.shape("q")[1]; }

void attention(const Arrays& arrays, AttentionForm form) {
  for (Index number = 0; number < heads_in(arrays); ++number) {
    const Head head(arrays, number, form);
    const Matrix out = head.own("out");
    for (Index query = 0; query < out.rows; ++query) attend(head, query, out[query]);
  }
}

/// Adds one head's gradients, not yet scaled. Of the forward pass it keeps two numbers for each query.
void add_gradients(const Head& head) {
  const Matrix dy = head.own("dy"), dq = head.own("dq"), dk = head.shared("dk"), dv = head.shared("dv");
  Floats lse(dy.rows), delta(dy.rows), out(dy.columns);
  for (Index query = 0; query < dy.rows; ++query) {
    lse[query] = attend(head, query, out);
    for (float& cell : out) cell = head.operand(cell);
    delta[query] = dot(dy[query], out);
  }
  for (Index first = 0; first < dk.rows; first += key_tile) {
    for (Index query = 0; query < dy.rows; ++query) {
      for (Index key = first; key < std::min(dk.rows, first + key_tile); ++key) {
        if (head.is_causal && key > query) break;
        const float p = head.exp(head.score(query, key) - lse[query]);
        const float ds = head.operand(p * (dot(dy[query], head.v[key]) - delta[query]));
        add_scaled(dv[key], head.operand(p), dy[query]);
        add_scaled(dk[key], ds, head.q[query]);
        add_scaled(dq[query], ds, head.k[key]);
      }
    }
  }
}

void attention_backward(const Arrays& arrays, AttentionForm form) {
  std::ranges::fill(arrays["dq"].cells(), 0.0F);
  for (Index number = 0; number < heads_in(arrays); ++number) {
    const Head head(arrays, number, form);
    if (head.is_first_of_group() || form == AttentionForm::group_stored) {
      for (const char* name : {"dk", "dv"}) std::ranges::fill(head.shared(name).cells(), 0.0F);
    }
    add_gradients(head);
  }
  const float scale = arrays.scalar("scale");
  for (const char* name : {"dq", "dk"}) {
    for (float& cell : arrays[name].cells()) cell *= scale;
  }
}

/// One head of that many queries or keys, each of one cell.
faults::Pattern positions(Index count, const Floats& cells = {1, 2, 3}) {
  return tensor({1, 1, count, 1}, cells);
}

}  // namespace

void add_attention(Section& section) {
  using enum AttentionForm;
  constexpr const char* exp2_says = "It is flash attention with exp2, and log2(e) folded into the scale.";
  section.plain("attention", with(attention, plain));
  section.right("flash", "It takes 64 keys at a time, rounds their weights to the type, and divides last.",
                with(attention, flash));
  section.right("flash-exp2", exp2_says, with(attention, flash_exp2));
  section.right("split-keys", "Each 64 keys have a maximum of their own, and are merged.",
                with(attention, split_keys));
  section
      .fault("masked-tile", "A wholly masked tile makes the rescale NaN.", with(attention, masked_tile),
             {positions(1), positions(key_tile + 1), positions(key_tile + 1), 1.0F, 1})
      .two_conditions = true;
  section.fault("padded-keys", "The keys that pad the last tile count as score 0.",
                with(attention, padded_keys), {positions(1), positions(1), positions(1), 1.0F, 0});
  section.fault("mask-off-by-one", "The causal mask lets in one more key.", with(attention, mask_off_by_one),
                {positions(1), positions(2), positions(2), 1.0F, 1});
  section
      .fault("heads-interleaved", "A head takes the keys of head % kv_heads.",
             with(attention, heads_interleaved),
             {tensor({1, 4, 1, 1}), tensor({1, 2, 1, 1}), tensor({1, 2, 1, 1}), 1.0F, 0})
      .two_conditions = true;
  section.fault("rescale-lost", "The result so far is not rescaled when the maximum moves.",
                with(attention, rescale_lost),
                {positions(1), ending_in({1, 1, key_tile + 1, 1}, 1), positions(key_tile + 1), 1.0F, 0});
  section
      .fault("fused-exponent", "exp2(fma(s, c, -top * c)) is not 1 at the top, so large scores give NaN.",
             with(attention, fused_exponent),
             {tensor({1, 1, 1, 16}, {57344}), tensor({1, 1, 1, 16}, {57344}), tensor({1, 1, 1, 16}), 1.0F, 0})
      .despite = freedom::gpu;

  section.plain("attention_backward", with(attention_backward, plain));
  section.right("flash",
                "It starts from flash attention's rounded result, and rounds the factors of products.",
                with(attention_backward, flash));
  section.right("flash-exp2", exp2_says, with(attention_backward, flash_exp2));
  section.fault("always-causal", "It masks as if causal when it is not.",
                with(attention_backward, always_causal),
                {positions(1), positions(1), positions(2), positions(2), 1.0F, 0});
  section.fault("group-stored", "A shared head's gradient is stored, not summed.",
                with(attention_backward, group_stored),
                {tensor({1, 2, 1, 1}), tensor({1, 2, 1, 1}), positions(1), positions(1), 1.0F, 0});
}

}  // namespace kernlaw::formula_kernels
