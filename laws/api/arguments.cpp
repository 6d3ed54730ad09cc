#include "laws/api/arguments.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::check {

Call sendable(Call call) {
  if (call.operation == nullptr) throw InputError("the call has no operation");
  Call plain = call;
  if (call.arguments.size() == call.operation->parameters.size())
    for_each_tensor(plain, [](Tensor& tensor, bool) { tensor.layout = {}; });
  validate(plain);
  for_each_tensor(call, [](Tensor& tensor, bool written) {
    if ((layout_traits(tensor) & broadcast_layout) == 0) return;
    Tensor settled = tensor;
    settle(settled);
    if (written || settled != tensor) tensor.layout = {};
  });
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor != nullptr && !is_alias(call, i) && !overlaps_previous(call, i)) untie(tensor->layout);
  }
  validate(call);
  return call;
}

void validate_freedoms(Freedoms allowed) {
  if ((allowed & ~all_freedoms) != 0)
    throw InputError(fmt::format("{:#x} is not a set of freedoms", allowed));
}

}  // namespace kernlaw::check
