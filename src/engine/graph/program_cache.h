#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "runtime/context.h"

// The one cache of compiled programs: for calls on arrays, for prediction, and for each shape of
// batch in training. The least recently used go first.

namespace mx {

/// Stands for something that programs were compiled for, such as a model's weight. Those programs
/// leave the cache when it is destroyed, and so cannot keep that thing's memory alive.
class CacheOwner {
 public:
  CacheOwner();
  CacheOwner(const CacheOwner&) = delete;
  CacheOwner& operator=(const CacheOwner&) = delete;
  ~CacheOwner();

  /// No other owner ever has it.
  int64_t id() const { return id_; }

 private:
  int64_t id_;
};

/// All that a program was compiled from. It starts with what every program depends on: the thread
/// count, the environment's switches, and the process.
class ProgramKey {
 public:
  /// Keys of one `kind` are for one subclass of CachedProgram.
  explicit ProgramKey(std::string_view kind);

  ProgramKey& add(int64_t number);
  ProgramKey& add(std::string_view text);
  ProgramKey& add(const Shape& shape);
  ProgramKey& add(Context context);
  ProgramKey& add(const std::shared_ptr<CacheOwner>& owner);

  const std::string& bytes() const { return bytes_; }
  /// Whether an owner has gone, or the cache was cleared after the key was begun.
  bool has_expired() const;
  bool has_owners_of(const ProgramKey& other) const;

 private:
  int64_t generation_;
  std::string bytes_;
  std::vector<std::weak_ptr<CacheOwner>> owners_;
};

/// A compiled program, with what its user needs to run it again.
class CachedProgram {
 public:
  CachedProgram() = default;
  CachedProgram(const CachedProgram&) = delete;
  CachedProgram& operator=(const CachedProgram&) = delete;
  virtual ~CachedProgram() = default;

  /// The memory of the arrays that only it keeps alive.
  virtual size_t held_bytes() const { return 0; }
  /// Lets go of copies of weights that it can make again.
  virtual void release_packed_weights() {}
};

namespace program_cache {

constexpr size_t kMaxPrograms = 2048;
/// One program that holds more is kept alone, until another that holds memory comes.
constexpr size_t kMaxBytes = size_t{1} << 30;
/// Each size of batch packs a model's weights again. Of the programs with the same owners, only
/// this many keep a copy that is worth counting.
constexpr size_t kMaxPackedCopies = 4;

/// Null if there is none. A program is out of the cache while it runs, so two threads or two nested
/// calls never share one, and one that fails does not come back.
std::unique_ptr<CachedProgram> take(const ProgramKey& key);
void put(ProgramKey key, std::unique_ptr<CachedProgram> program);

template <class Kind>
std::unique_ptr<Kind> take_as(const ProgramKey& key) {
  return std::unique_ptr<Kind>(static_cast<Kind*>(take(key).release()));
}

/// For a change that no key tells of: the instruction set, or the attributes of a symbol.
void clear();

/// Drops the programs that hold memory, for a device that has run out of it.
void free_memory();

}  // namespace program_cache
}  // namespace mx
