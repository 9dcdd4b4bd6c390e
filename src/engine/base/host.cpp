#include "base/host.h"

#include <thread>

namespace mx {
namespace {

Host services;
std::thread::id host_thread;

template <class Service>
bool is_callable(Service service) {
  return service != nullptr && std::this_thread::get_id() == host_thread;
}

}  // namespace

void set_host(const Host& host) {
  services = host;
  host_thread = std::this_thread::get_id();
}

bool host::takes_warnings() { return services.warn != nullptr; }

void host::warn(const std::string& message) {
  if (is_callable(services.warn)) services.warn(message);
}

void host::log(const std::string& message) {
  if (is_callable(services.log)) services.log(message);
}

void host::check_interrupt() {
  if (is_callable(services.check_interrupt)) services.check_interrupt();
}

bool host::collect_garbage(bool full) {
  if (!is_callable(services.collect_garbage)) return false;
  services.collect_garbage(full);
  return true;
}

bool host::reverses_dims() { return services.reverses_dims; }

}  // namespace mx
