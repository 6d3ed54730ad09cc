#include "runner/formats/case_file.hpp"

#include "tools/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  if (const auto example = fuzz::accepted([&] { return parse_case_file({data, size}); })) {
    const Counterexample again = parse_case_file(case_file_text(*example));
    fuzz::require(again.input == example->input && again.before == example->before,
                  "the case changes when it is saved");
  }
  return 0;
}
