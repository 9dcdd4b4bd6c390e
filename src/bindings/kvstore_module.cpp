#include <algorithm>

#include "bindings/module.h"
#include "bindings/objects.h"
#include "kvstore/job.h"
#include "kvstore/kvstore.h"

namespace mx::r {
namespace {

const Handle<KVStore> kStore({"MXKVStoreHandle"}, "a key-value store");

SEXP kv_create(SEXP type) { return kStore.wrap(make_kvstore(as_string(type, "type"))); }

void kv_init(SEXP store, SEXP key, SEXP array) {
  kStore.get(store, "kvstore").init(as_count(key, "keys"), as_ndarray(array, "arrays"));
}

/// `update` is NULL or function(key, value, sum).
void kv_push(SEXP store, SEXP key, SEXP parts, SEXP update) {
  KVStore::Updater updater;
  if (update != R_NilValue) {
    updater = [key, update](KVStore::Key /*key*/, const NDArray& value, const NDArray& sum) {
      // A copy, so that an optimizer which writes in place and then fails has changed nothing.
      const Protected weight(to_r(value.copy_to(value.context())));
      const Protected gradient(to_r(sum));
      const Protected updated(call(update, {key, weight, gradient}));
      return as_ndarray(updated, "the optimizer's result");
    };
  }
  kStore.get(store, "kvstore")
      .push(as_count(key, "keys"), as_ndarrays(parts, "per.device.lists"), updater);
}

void kv_pull(SEXP store, SEXP key, SEXP arrays) {
  std::vector<NDArray> destinations;
  for (SEXP array : as_list(arrays, "per.device.lists")) {
    destinations.push_back(unwrap_ndarray(array, "per.device.lists"));
  }
  kStore.get(store, "kvstore").pull(as_count(key, "keys"), destinations);
}

SEXP kv_rank(SEXP store) { return to_r(kStore.get(store, "kvstore").rank()); }
SEXP kv_workers(SEXP store) { return to_r(kStore.get(store, "kvstore").workers()); }

SEXP bytes_to_r(const std::string& bytes) {
  SEXP result = allocate(RAWSXP, static_cast<R_xlen_t>(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), RAW(result));
  return result;
}

/// Whether the flag is set on any rank.
SEXP job_any(SEXP flag) {
  const std::vector<int64_t> flags = Job::current().gather(int64_t{as_flag(flag, "flag")});
  return to_r(std::count(flags.begin(), flags.end(), 1) > 0);
}

SEXP job_gather(SEXP bytes) {
  const std::vector<std::string> all = Job::current().gather(std::string(as_bytes(bytes, "bytes")));
  return make_list(all.size(), [&](size_t i) { return bytes_to_r(all[i]); });
}

SEXP job_broadcast(SEXP bytes) {
  return bytes_to_r(Job::current().broadcast(std::string(as_bytes(bytes, "bytes"))));
}

void job_abandon() { Job::current().abandon(); }

void job_broadcast_array(SEXP array) { Job::current().broadcast(unwrap_ndarray(array, "array")); }

const Module kModule("kvstore",
                     {MX_FUNCTION(kv_rank), MX_FUNCTION(kv_workers), MX_FUNCTION(job_any),
                      MX_FUNCTION(job_abandon), MX_FUNCTION(job_gather), MX_FUNCTION(job_broadcast),
                      MX_FUNCTION(job_broadcast_array), MX_FUNCTION(kv_create),
                      MX_FUNCTION(kv_init), MX_FUNCTION(kv_push), MX_FUNCTION(kv_pull)});

}  // namespace
}  // namespace mx::r
