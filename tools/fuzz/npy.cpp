#include "runner/formats/npy.hpp"

#include "tools/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  if (const auto tensor = fuzz::accepted([&] { return parse_npy({data, size}); })) {
    fuzz::require(tensor->cells.size() == cell_count(tensor->shape), "the cells do not fill the shape");
    fuzz::require(parse_npy(npy_bytes(*tensor)) == *tensor, "the array changes when it is saved");
  }
  return 0;
}
