#include "runner/formats/cells_json.hpp"

#include <fmt/format.h>

#include <charconv>
#include <numeric>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "runner/formats/packed_words.hpp"

namespace kernlaw {

void add_cells(Json& json, const Tensor& tensor) {
  if (tensor.cells.size() > most_listed_words) {
    json["packed"] = packed(tensor.cells);
    return;
  }
  json["words"] = Json::array();
  Json& words = json["words"];
  for (const Word word : tensor.cells) words.push_back(hex(word, tensor.element));
}

Json positions_json(const std::vector<Index>& positions) {
  if (positions.size() <= most_listed_words) return positions;
  // The gaps between positions repeat, so they compress far better than the positions.
  std::vector<Word> gaps(positions.size());
  std::adjacent_difference(positions.begin(), positions.end(), gaps.begin());
  return {{"count", gaps.size()}, {"packed", packed(gaps)}};
}

Word word_from_json(const Json& json, std::string_view what, Element dtype) {
  const std::string text = json.is_string() ? json.get<std::string>() : "";
  Word word = 0;
  const char* end = text.data() + text.size();
  if (is_integer(dtype) && !is_pair(dtype)) {
    std::int64_t integer = 0;
    if (std::from_chars(text.data(), end, integer) == std::from_chars_result{end, {}})
      return word_of_integer(integer);
    throw InputError(
        fmt::format("{} holds {:.40}, which is not a whole number like \"3\"", what, json.dump()));
  }
  if (text.size() != hex(0, dtype).size() || text[0] != '0' || std::tolower(text[1]) != 'x' ||
      std::from_chars(text.data() + 2, end, word, 16).ptr != end) {
    throw InputError(fmt::format("{} holds {}, which is not a {}'s bits, like \"{}\"", what,
                                 json.dump().substr(0, 40), name_of(dtype), hex(one, dtype)));
  }
  return word_from_bits(word, dtype);
}

void read_cells(const Json& json, std::string_view what, Tensor& tensor) {
  if (json.contains("packed")) {
    if (json.contains("words")) throw InputError(fmt::format("{} has both 'words' and 'packed'", what));
    tensor.cells = unpacked(text_of(json["packed"], "packed"), cell_count(tensor.shape), what);
    return;
  }
  for (const Json& word : list_of(member(json, "words"), "words"))
    tensor.cells.push_back(word_from_json(word, what, tensor.element));
  if (tensor.cells.size() != cell_count(tensor.shape)) {
    throw InputError(fmt::format("{} has {} words, but its shape {} has {} cells", what, tensor.cells.size(),
                                 show(tensor.shape), cell_count(tensor.shape)));
  }
}

std::vector<Index> positions_from_json(const Json& json, std::string_view what, Index cells) {
  std::vector<Index> positions;
  if (!json.is_object()) {
    for (const Json& position : list_of(json, what)) positions.push_back(index_of(position, what));
    return positions;
  }
  const Index count = index_of(member(json, "count"), fmt::format("the count of {}", what), cells);
  const std::vector<Word> gaps = unpacked(text_of(member(json, "packed"), "packed"), count, what);
  positions.assign(gaps.begin(), gaps.end());
  std::partial_sum(positions.begin(), positions.end(), positions.begin());
  return positions;
}

}  // namespace kernlaw
