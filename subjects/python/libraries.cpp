#include "subjects/python/libraries.hpp"

#include <algorithm>

namespace kernlaw {

const std::vector<PythonLibrary>& python_libraries() {
  static const std::vector<PythonLibrary> libraries = [] {
    std::vector<PythonLibrary> all{
        {"numpy", {}, {"numpy_adapter", "numpy_formulas"}},
        {"torch", {"torch"}, {"torch_adapter", "torch_formulas"}},
        {"torch:foreach", {"torch"}, {"torch_adapter", "torch_formulas"}},
        {"torch:fused", {"torch"}, {"torch_adapter", "torch_formulas"}},
        {"torch:compile",
         {"torch"},
         {"translation", "autodiff", "torch_adapter", "torch_formulas", "torch_compile_adapter"}},
        {"jax", {"jax"}, {"translation", "autodiff", "jax_adapter"}},
        {"mlx", {"mlx"}, {"translation", "autodiff", "mlx_adapter"}},
        {"onnxruntime", {"onnxruntime", "onnx"}, {"translation", "onnx_graphs", "onnxruntime_adapter"}},
        {"openvino", {"openvino", "onnx"}, {"translation", "onnx_graphs", "openvino_adapter"}},
        {"paddle", {"paddle"}, {"translation", "autodiff", "paddle_adapter"}},
        {"tinygrad", {"tinygrad"}, {"translation", "autodiff", "tinygrad_adapter"}}};
    for (PythonLibrary& library : all) {
      for (std::string& module : library.modules) module.insert(0, "libraries/");
    }
    return all;
  }();
  return libraries;
}

const PythonLibrary* python_library(std::string_view subject) {
  const auto found = std::ranges::find(python_libraries(), subject, &PythonLibrary::subject);
  return found == python_libraries().end() ? nullptr : &*found;
}

std::vector<std::string> modules_that_call(std::string_view subject) {
  const PythonLibrary* library = python_library(subject);
  std::vector<std::string> modules = library != nullptr ? library->modules : std::vector<std::string>{};
  modules.insert(modules.end(), {"allocations", "allocators", "storages"});
  modules.insert(modules.end(), {"device", "precision", "side_stream", "ways"});
  modules.insert(modules.end(), {"adapting", "arrays", "calls", "convention", "dtypes", "errors", "judged",
                                 "float_mode", "libraries/__init__", "loading", "modules", "request",
                                 "scratch", "settings", "tape", "templates", "trees", "wire"});
  return modules;
}

}  // namespace kernlaw
