#include "runner/formats/safetensors.hpp"

#include "tools/fuzz/array.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  for (const std::optional<Element> dtype : fuzz::dtypes) {
    const auto tensor = fuzz::accepted([&] {
      return read_safetensors(ByteSource::of({data, size}), {"a"}, dtype);
    });
    if (tensor) fuzz::require_sound(*tensor);
  }
  return 0;
}
