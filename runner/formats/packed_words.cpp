#include "runner/formats/packed_words.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

namespace kernlaw {
namespace {

static_assert(std::endian::native == std::endian::little);

namespace coding = boost::archive::iterators;

std::string to_base64(std::string_view bytes) {
  using Encoder = coding::base64_from_binary<coding::transform_width<const char*, 6, 8>>;
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  std::copy(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size()), std::back_inserter(text));
  text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  using Decoder = coding::transform_width<coding::binary_from_base64<const char*>, 8, 6>;
  const std::size_t digits = std::min(text.find('='), text.size());
  const std::string_view padding = text.substr(digits);
  if (text.size() % 4 != 0 || !std::string_view("==").starts_with(padding)) return std::nullopt;
  std::string bytes(digits * 6 / 8, '\0');
  try {
    Decoder next(text.data());
    for (char& byte : bytes) {
      byte = *next;
      ++next;
    }
  } catch (const coding::dataflow_exception&) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace

std::string packed(std::span<const Word> words) {
  // The lowest level that packs long runs well.
  constexpr int level = 4;
  uLongf size = compressBound(words.size_bytes());
  std::string bytes(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(bytes.data()), &size, reinterpret_cast<const Bytef*>(words.data()),
                words.size_bytes(), level) != Z_OK) {
    throw std::bad_alloc();
  }
  bytes.resize(size);
  return to_base64(bytes);
}

std::vector<Word> unpacked(std::string_view text, Index count, std::string_view what) {
  const auto refusal = [&](std::string_view why) {
    return InputError(fmt::format("the packed cells of {} {}", what, why));
  };
  std::optional<std::string> bytes = from_base64(text);
  if (!bytes) throw refusal("are not base64");
  if (bytes->size() > UINT32_MAX) throw refusal("are past the limit of 4 GiB");
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(bytes->data());
  stream.avail_in = static_cast<uInt>(bytes->size());

  constexpr Index words_at_a_time = 1 << 18;
  std::vector<Word> words;
  int status = Z_OK;
  // Room for one word too many shows a stream that is too long.
  while (status == Z_OK && stream.avail_out == 0 && words.size() <= count) {
    const Index more = std::min(words_at_a_time, count + 1 - words.size());
    words.resize(words.size() + more);
    stream.next_out = reinterpret_cast<Bytef*>(&words[words.size() - more]);
    stream.avail_out = static_cast<uInt>(more * sizeof(Word));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out > count * sizeof(Word)) throw refusal(fmt::format("are more than {}", count));
  if (status != Z_STREAM_END || stream.avail_in != 0) throw refusal("are damaged or cut short");
  if (stream.total_out != count * sizeof(Word))
    throw refusal(fmt::format("are {}, and should be {}", stream.total_out / sizeof(Word), count));
  words.resize(count);
  return words;
}

}  // namespace kernlaw
