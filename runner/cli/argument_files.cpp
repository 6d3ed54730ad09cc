#include "runner/cli/argument_files.hpp"

#include <fmt/format.h>

#include "runner/formats/npy.hpp"
#include "runner/formats/safetensors.hpp"

namespace kernlaw {
namespace {

/// The FILE.safetensors with which the text begins, if nothing but :NAME follows it.
std::optional<std::string_view> safetensors_path(std::string_view text) {
  constexpr std::string_view ending = ".safetensors";
  if (const std::size_t at = text.find(fmt::format("{}:", ending)); at != std::string_view::npos)
    return text.substr(0, at + ending.size());
  return text.ends_with(ending) ? std::optional(text) : std::nullopt;
}

}  // namespace

bool names_a_file(std::string_view text) {
  // The text of a tape may hold such a name too, but it begins with a bracket.
  if (safetensors_path(text) && text.find_first_of("[(\"") != text.find_first_not_of(" \t\r\n")) return true;
  return text.ends_with(".npy") || text.ends_with(".NPY") || text.ends_with(".npz") ||
         text.starts_with('/') || text.starts_with("./");
}

Tensor read_array_file(const std::string& text, const std::string& role, std::optional<Element> dtype) {
  const std::optional<std::string_view> safetensors = safetensors_path(text);
  const std::string path(safetensors.value_or(text));
  const bool has_name = path != text;
  ByteSource source = ByteSource::open(path);
  try {
    if (!safetensors) return read_npy(std::move(source), dtype);
    return read_safetensors(std::move(source), {has_name ? text.substr(path.size() + 1) : role, has_name},
                            dtype);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot use {} as a {} file: {}", path,
                                 safetensors ? ".safetensors" : ".npy", error.what()));
  }
}

}  // namespace kernlaw
