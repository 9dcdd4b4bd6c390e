#include "graph/program_cache.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <algorithm>
#include <atomic>
#include <iterator>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/environment.h"
#include "base/thread_pool.h"

namespace mx {
namespace {

std::atomic<int64_t> owner_count{0};
std::atomic<int64_t> generation{0};

#ifndef _WIN32
/// A forked child can use neither its parent's GPU nor the kernels that call a BLAS.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { ++generation; });
#endif

/// A smaller program is not worth a look through the whole cache.
constexpr size_t kLargeBytes = size_t{1} << 20;

struct Entry {
  ProgramKey key;
  /// Null while it is taken. The entry stays, which saves a small call two allocations.
  std::unique_ptr<CachedProgram> program;
  size_t bytes = 0;
};

using Entries = std::list<Entry>;

/// Entries that leave are moved to a list of the caller's, and destroyed after the lock is given
/// up: destroying one may destroy an owner, which comes back here.
struct Cache {
  void remove(Entries::iterator entry, Entries& removed) {
    by_key.erase(entry->key.bytes());
    bytes -= entry->bytes;
    removed.splice(removed.end(), entries, entry);
  }

  /// From the least recently used on.
  template <class Predicate>
  void remove_if(Predicate goes, Entries& removed) {
    for (auto next = entries.begin(); next != entries.end();) {
      const auto entry = next++;
      if (goes(*entry)) remove(entry, removed);
    }
  }

  /// For the siblings of the most recently used.
  void limit_packed_copies() {
    size_t copies = 0;
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      if (entry->bytes < kLargeBytes || !entry->key.has_owners_of(entries.back().key)) continue;
      if (++copies <= program_cache::kMaxPackedCopies) continue;
      entry->program->release_packed_weights();
      bytes -= std::exchange(entry->bytes, entry->program->held_bytes());
      bytes += entry->bytes;
    }
  }

  std::mutex mutex;
  /// The most recently used is last.
  Entries entries;
  std::unordered_map<std::string_view, Entries::iterator> by_key;
  size_t bytes = 0;
};

/// Never destroyed: at exit a device may be unable to free its kernels.
Cache& the_cache() {
  static auto* const instance = new Cache;
  return *instance;
}

template <class Predicate>
void drop_if(Predicate goes) {
  Entries removed;
  const std::lock_guard lock(the_cache().mutex);
  the_cache().remove_if(goes, removed);
}

}  // namespace

CacheOwner::CacheOwner() : id_(++owner_count) {}

CacheOwner::~CacheOwner() {
  drop_if([](const Entry& entry) { return entry.key.has_expired(); });
}

ProgramKey::ProgramKey(std::string_view kind) : generation_(generation) {
  bytes_.reserve(256);
  add(kind).add(generation_).add(thread_count()).add(compilation_settings());
}

ProgramKey& ProgramKey::add(int64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

ProgramKey& ProgramKey::add(std::string_view text) {
  add(static_cast<int64_t>(text.size()));
  bytes_.append(text);
  return *this;
}

ProgramKey& ProgramKey::add(const Shape& shape) {
  add(static_cast<int64_t>(shape.size()));
  for (const int64_t extent : shape) add(extent);
  return *this;
}

ProgramKey& ProgramKey::add(Context context) {
  return add(static_cast<int64_t>(context.type)).add(context.id);
}

ProgramKey& ProgramKey::add(const std::shared_ptr<CacheOwner>& owner) {
  owners_.push_back(owner);
  return add(owner->id());
}

bool ProgramKey::has_expired() const {
  return generation_ != generation ||
         std::any_of(owners_.begin(), owners_.end(),
                     [](const auto& owner) { return owner.expired(); });
}

bool ProgramKey::has_owners_of(const ProgramKey& other) const {
  const auto is_same = [](const auto& a, const auto& b) {
    return !a.owner_before(b) && !b.owner_before(a);
  };
  return std::equal(owners_.begin(), owners_.end(), other.owners_.begin(), other.owners_.end(),
                    is_same);
}

namespace program_cache {

std::unique_ptr<CachedProgram> take(const ProgramKey& key) {
  Cache& cache = the_cache();
  const std::lock_guard lock(cache.mutex);
  const auto found = cache.by_key.find(key.bytes());
  if (found == cache.by_key.end()) return nullptr;
  cache.bytes -= std::exchange(found->second->bytes, 0);
  return std::move(found->second->program);
}

void put(ProgramKey key, std::unique_ptr<CachedProgram> program) {
  const size_t bytes = program->held_bytes();
  Cache& cache = the_cache();
  Entries removed;
  const std::lock_guard lock(cache.mutex);
  if (key.has_expired()) return;
  if (const auto found = cache.by_key.find(key.bytes()); found != cache.by_key.end()) {
    if (found->second->program) return;
    cache.entries.splice(cache.entries.end(), cache.entries, found->second);
  } else {
    if (cache.entries.size() >= kMaxPrograms) cache.remove(cache.entries.begin(), removed);
    cache.entries.push_back({std::move(key), nullptr, 0});
    cache.by_key.emplace(cache.entries.back().key.bytes(), std::prev(cache.entries.end()));
  }
  const auto is_over = [&] { return cache.bytes + bytes > kMaxBytes; };
  if (bytes > 0 && is_over()) {
    cache.remove_if([&](const Entry& entry) { return entry.bytes > 0 && is_over(); }, removed);
  }
  cache.entries.back().program = std::move(program);
  cache.entries.back().bytes = bytes;
  cache.bytes += bytes;
  if (bytes >= kLargeBytes) cache.limit_packed_copies();
}

void clear() {
  ++generation;
  drop_if([](const Entry& /*entry*/) { return true; });
}

void free_memory() {
  drop_if([](const Entry& entry) { return entry.bytes > 0; });
}

}  // namespace program_cache
}  // namespace mx
