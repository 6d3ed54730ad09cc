// Messages to and from the Python package. Each is a JSON text, and then the bytes of the arrays that its
// member "arrays" lists. Both ends are always of one version, so this is no stable format.
#pragma once

#include "runner/formats/reference_json.hpp"
#include "subjects/process/parent_link.hpp"

namespace kernlaw {

struct PackageMessage {
  Json json;
  /// The arrays: tensors, or else files, which "arrays" lists by name.
  std::vector<Tensor> tensors{};
  std::vector<std::string> files{};

  /// Throws ParentLost, or InputError for a tensor past the limits.
  static PackageMessage receive(ParentLink& link);
  /// Takes a tensor's place among the arrays. The message must outlive it.
  TensorReader tensor_reader() const;
};

/// Asks the package to run its reference, as python/kernlaw/_reference/serving.py describes.
std::unique_ptr<oracle::Recorder> package_recorder(std::shared_ptr<ParentLink> link);

/// Defines the reference that the package sends first on the socket, and records it by way of that socket.
void define_packages_reference(int socket);

}  // namespace kernlaw
