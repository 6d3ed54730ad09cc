#include "runner/cli/package_link.hpp"

#include <fcntl.h>

#include "laws/spec/references.hpp"
#include "oracle/freedoms.hpp"
#include "runner/formats/stored_cells.hpp"

namespace kernlaw {
namespace {

class PackageRecorder final : public oracle::Recorder {
 public:
  explicit PackageRecorder(std::shared_ptr<ParentLink> link) : link_(std::move(link)) {}

  std::shared_ptr<const oracle::Recording> record(const std::vector<Value>& arguments,
                                                  bool with_steps) override {
    const PackageMessage reply = ask({{"ask", "record"}, {"with_steps", with_steps}}, arguments);
    return reply.json.contains("own") ? recording_from_json(reply.json, reply.tensor_reader()) : nullptr;
  }

  std::vector<Tensor> noisy_run(const std::vector<Value>& arguments, Index run, Freedoms allowed) override {
    const PackageMessage reply =
        ask({{"ask", "noisy_run"}, {"run", run}, {"allowed", names_of(allowed)}}, arguments);
    std::vector<Tensor> outputs;
    for (std::size_t i = 0; i < reply.arrays.size(); ++i) outputs.push_back(reply.tensor(i));
    return outputs;
  }

 private:
  /// A tensor goes as the float32 words of its cells, whatever its type.
  PackageMessage ask(Json request, const std::vector<Value>& arguments) {
    Json& listed = request["arguments"] = Json::array();
    std::vector<std::string_view> arrays;
    for (const Value& argument : arguments) {
      if (const auto* tensor = std::get_if<Tensor>(&argument)) {
        listed.push_back({{"dtype", name_of(tensor->element)},
                          {"shape", std::vector(tensor->shape.begin(), tensor->shape.end())}});
        arrays.emplace_back(reinterpret_cast<const char*>(tensor->cells.data()),
                            tensor->cells.size() * sizeof(Word));
      } else if (const auto* scalar = std::get_if<Scalar>(&argument)) {
        listed.push_back(scalar->given.value_or(float_of(scalar->word)));
      } else {
        listed.push_back(std::get<Index>(argument));
      }
    }
    try {
      link_->send_text(request.dump());
      for (const std::string_view array : arrays) link_->send_text(array);
      return PackageMessage::receive(*link_);
    } catch (const ParentLost&) {
      throw oracle::RecorderLost{};
    }
  }

  std::shared_ptr<ParentLink> link_;
};

}  // namespace

PackageMessage PackageMessage::receive(ParentLink& link) {
  PackageMessage message{parse_json(link.receive_text())};
  message.arrays.resize(message.json.at("arrays").size());
  for (std::string& array : message.arrays) array = link.receive_text();
  return message;
}

Tensor PackageMessage::tensor(std::size_t place) const {
  const Json& array = json.at("arrays").at(place);
  StoredCells stored{.element = dtype_named(array.at("dtype").get<std::string>())};
  for (const Json& extent : array.at("shape")) add_extent(stored.shape, extent);
  if (stored_bytes(stored) != arrays.at(place).size())
    throw InputError("an array has not the bytes of its shape");
  ByteSource source = ByteSource::of(arrays[place]);
  return read_cells(source, stored);
}

TensorReader PackageMessage::tensor_reader() const {
  return [this](const Json& place) { return tensor(place); };
}

std::unique_ptr<oracle::Recorder> package_recorder(std::shared_ptr<ParentLink> link) {
  return std::make_unique<PackageRecorder>(std::move(link));
}

void define_packages_reference(int socket) {
  // An isolated kernel is to inherit neither descriptor.
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  const auto link = std::make_shared<ParentLink>(fcntl(socket, F_DUPFD_CLOEXEC, 0), socket);
  try {
    const PackageMessage message = PackageMessage::receive(*link);
    laws::define_reference(reference_from_json(message.json.at("definition"), message.tensor_reader()),
                           package_recorder(link));
  } catch (const ParentLost&) {
    throw InputError("the Python process ended before it gave its reference");
  }
}

}  // namespace kernlaw
