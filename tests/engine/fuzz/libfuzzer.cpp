// libFuzzer's entry points, for tools/fuzz.sh. MXNET_FUZZ_TARGET names the parser.

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "base/random.h"
#include "fuzz/mutate.h"
#include "fuzz/targets.h"

namespace mx::fuzz {
namespace {

/// Lists the targets and exits if none is named.
Target choose_target() {
  const char* name = std::getenv("MXNET_FUZZ_TARGET");
  for (const Target& target : all_targets()) {
    if (!name) std::cout << target.name << '\n';
    if (name && std::string_view(name) == target.name) return target;
  }
  if (name) std::cerr << "There is no target " << name << ".\n";
  std::exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
}

const Target& target() {
  static const Target chosen = choose_target();
  return chosen;
}

void write_seeds(const std::string& folder) {
  const std::vector<std::string> seeds = target().seeds();
  for (size_t i = 0; i < seeds.size(); ++i) {
    std::ofstream(folder + "/corpus/seed-" + std::to_string(i), std::ios::binary) << seeds[i];
  }
  std::ofstream words(folder + "/dictionary");
  for (const std::string& word : dictionary()) words << '"' << word << "\"\n";
}

}  // namespace
}  // namespace mx::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  mx::fuzz::target();
  if (const char* folder = std::getenv("MXNET_FUZZ_FOLDER")) mx::fuzz::write_seeds(folder);
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

/// libFuzzer's own mutations seldom leave text well formed, so half are those of the tests.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  mx::fuzz::mutate(bytes, mx::philox({seed, 0, 0, 0}, 0, 0));
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  mx::fuzz::target().run({reinterpret_cast<const char*>(data), size});
  return 0;
}
