// The file is the header's length in 8 bytes, the header, and the tensors' bytes with no gap between them.
// The header is JSON: {"x": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}, ...}
#include "runner/formats/safetensors.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace kernlaw {
namespace {

/// Not our own Json, whose objects keep their order and so take quadratic time over a model's many tensors.
using TensorTable = nlohmann::json;

constexpr Index most_table_bytes = Index{16} << 20;

std::string quoted_name(std::string_view name) { return "'" + printable_start(name, 200) + "'"; }

TensorTable read_table(ByteSource& source) {
  if (source.left() == 0) throw InputError("it is empty");
  const std::string start = source.header_part(sizeof(Index));
  if (start.starts_with("\x93NUMPY")) throw InputError("it is a .npy file, and should be named so");
  if (start.starts_with("PK\x03\x04"))
    throw InputError("it is a zip archive, such as torch.save writes; use safetensors.torch.save_file");
  if (start == "version ") throw InputError("it is text, such as a Git LFS pointer");
  Index length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length > most_table_bytes)
    throw InputError(fmt::format("it gives its header {} bytes, which is past the limit of 16 MiB", length));
  TensorTable table = TensorTable::parse(source.header_part(length), nullptr, false);
  if (!table.is_object()) throw InputError("its header is not a JSON object");
  table.erase("__metadata__");
  if (table.empty()) throw InputError("it holds no tensor");
  return table;
}

std::vector<Index> whole_numbers(const TensorTable& entry, const char* key, std::string_view name) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::ranges::all_of(*list, &TensorTable::is_number_unsigned))
    throw InputError(fmt::format("{} has no list of whole numbers as its {}", quoted_name(name), key));
  return list->get<std::vector<Index>>();
}

/// From a tensor's first byte to one past its last, counted from the end of the header.
std::pair<Index, Index> offsets_of(const TensorTable& entry, std::string_view name) {
  const std::vector<Index> offsets = whole_numbers(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    throw InputError(fmt::format("the data_offsets of {} are not a start and an end", quoted_name(name)));
  return {offsets[0], offsets[1]};
}

/// Damage anywhere puts the chosen tensor in doubt too.
void check_offsets(const TensorTable& table, Index data_bytes) {
  std::vector<std::pair<Index, Index>> ranges;
  for (const auto& item : table.items()) ranges.push_back(offsets_of(item.value(), item.key()));
  std::ranges::sort(ranges);
  Index covered = 0;
  for (const auto& [first, end] : ranges) {
    if (first != covered) throw InputError("its tensors overlap or leave a gap, or two have one name");
    covered = end;
  }
  if (covered == data_bytes) return;
  throw InputError(fmt::format("it {}: its tensors take {} bytes, and {} follow the header",
                               data_bytes < covered ? "is truncated" : "has trailing bytes", covered,
                               data_bytes));
}

std::string chosen_name(const TensorTable& table, const TensorChoice& choice) {
  constexpr std::size_t most_listed = 20;
  if (table.contains(choice.name)) return choice.name;
  if (!choice.is_required && table.size() == 1) return table.begin().key();
  std::vector<std::string> names;
  for (auto item = table.begin(); item != table.end() && names.size() < most_listed; ++item)
    names.push_back(quoted_name(item.key()));
  if (table.size() > most_listed) names.push_back(fmt::format("and {} more", table.size() - most_listed));
  throw InputError(fmt::format("it has no tensor {}; choose one with FILE.safetensors:NAME from {}",
                               quoted_name(choice.name), join(names, ", ")));
}

Element dtype_of_entry(const TensorTable& entry, std::optional<Element> dtype) {
  const auto found = entry.find("dtype");
  if (found == entry.end() || !found->is_string()) throw InputError("it has no dtype");
  const auto& code = found->get_ref<const std::string&>();
  std::vector<std::string> known;
  for (const Element each : all_dtypes()) {
    const DType& format = dtype_of(each);
    if (format.safetensors_code.empty()) continue;
    const bool is_bits = code == "U16" && each == Element::int16 && !(dtype && is_integer(*dtype));
    if (known.emplace_back(format.safetensors_code) == code || is_bits)
      return dtype_in_file(code, each, format.bytes, dtype);
  }
  throw InputError(fmt::format("its dtype is {}, and only {} are supported", printable_start(code, 20),
                               join(known, ", ")));
}

}  // namespace

Tensor read_safetensors(ByteSource source, const TensorChoice& choice, std::optional<Element> dtype) {
  const TensorTable table = read_table(source);
  check_offsets(table, source.left());
  const std::string name = chosen_name(table, choice);
  const TensorTable& entry = table.at(name);
  const std::vector<Index> extents = whole_numbers(entry, "shape", name);
  const auto [first, end] = offsets_of(entry, name);
  try {
    StoredCells stored{.element = dtype_of_entry(entry, dtype)};
    for (const Index extent : extents) add_extent(stored.shape, extent);
    if (entry["dtype"] == "F4") {
      // The file counts values, and our cells are pairs of them.
      if (stored.shape.empty() || stored.shape.back() % 2 != 0)
        throw InputError("its dtype is F4, so its last extent must be even");
      stored.shape.back() /= 2;
    }
    if (const Index needed = stored_bytes(stored); needed != end - first) {
      throw InputError(fmt::format("its shape {} takes {} bytes, and its data_offsets give it {}",
                                   show(stored.shape), needed, end - first));
    }
    source.skip(first);
    return read_cells(source, stored);
  } catch (const InputError& error) {
    throw InputError(fmt::format("the tensor {}: {}", quoted_name(name), error.what()));
  }
}

}  // namespace kernlaw
