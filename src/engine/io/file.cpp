#include "io/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#endif

#include "base/error.h"

namespace mx {
namespace {

// Each of these reports a failure through errno.
#ifdef _WIN32

using Status = struct _stat64;

std::wstring widen(const std::string& utf8) {
  const int bytes = static_cast<int>(utf8.size());
  std::wstring wide(utf8.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), bytes, wide.data(), bytes));
  return wide;
}

bool get_status(const std::string& path, Status& status) {
  return _wstat64(widen(path).c_str(), &status) == 0;
}

/// Unlike fopen(), it lets the file be replaced while it is read, as other systems do.
std::FILE* open_existing(const std::string& path) {
  const HANDLE handle = CreateFileW(widen(path).c_str(), GENERIC_READ,
                                    FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                                    OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  errno = EACCES;
  if (handle == INVALID_HANDLE_VALUE) return nullptr;
  return _fdopen(_open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_RDONLY | _O_BINARY), "rb");
}

std::FILE* open_new(const std::string& path) {
  const int flags = _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY;
  const int descriptor = _wopen(widen(path).c_str(), flags, _S_IREAD | _S_IWRITE);
  return descriptor < 0 ? nullptr : _fdopen(descriptor, "wb");
}

int64_t read_some(std::FILE* stream, uint64_t offset, void* to, uint32_t bytes) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  const auto handle = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  errno = EIO;
  if (ReadFile(handle, to, bytes, &count, &place)) return count;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

bool is_writable(const std::string& path) { return _waccess(widen(path).c_str(), W_OK) == 0; }
std::string follow_links(const std::string& path) { return path; }
void copy_permissions(const Status& /*from*/, std::FILE* /*to*/) {}
bool reach_disk(std::FILE* stream) { return _commit(_fileno(stream)) == 0; }
void remove_file(const std::string& path) { _wremove(widen(path).c_str()); }

/// Windows will not rename onto a file that is open, but it will move that file out of the way.
bool replace_open_file(const std::wstring& from, const std::wstring& to) {
  const std::wstring aside = from + L".old";
  if (!MoveFileExW(to.c_str(), aside.c_str(), 0)) return false;
  if (!MoveFileExW(from.c_str(), to.c_str(), 0)) {
    MoveFileExW(aside.c_str(), to.c_str(), 0);
    return false;
  }
  DeleteFileW(aside.c_str());
  return true;
}

/// Virus scanners and indexers hold a new file for a moment.
bool replace_file(const std::string& from, const std::string& to) {
  const std::wstring source = widen(from);
  const std::wstring target = widen(to);
  for (DWORD pause = 1; pause < 1000; pause *= 2) {
    if (MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)) return true;
    if (replace_open_file(source, target)) return true;
    Sleep(pause);
  }
  errno = EACCES;
  return false;
}

#else

using Status = struct stat;

bool get_status(const std::string& path, Status& status) {
  return stat(path.c_str(), &status) == 0;
}

std::FILE* open_existing(const std::string& path) { return std::fopen(path.c_str(), "rb"); }
std::FILE* open_new(const std::string& path) { return std::fopen(path.c_str(), "wbx"); }
bool is_writable(const std::string& path) { return access(path.c_str(), W_OK) == 0; }

int64_t read_some(std::FILE* stream, uint64_t offset, void* to, uint32_t bytes) {
  return pread(fileno(stream), to, bytes, static_cast<off_t>(offset));
}

std::string follow_links(const std::string& path) {
  char* resolved = realpath(path.c_str(), nullptr);
  std::string result = resolved ? resolved : path;
  std::free(resolved);
  return result;
}

void copy_permissions(const Status& from, std::FILE* to) {
  fchmod(fileno(to), from.st_mode & 0777);
}

// Some file systems have no fsync, and say so with EINVAL.
bool reach_disk(std::FILE* stream) { return fsync(fileno(stream)) == 0 || errno == EINVAL; }
void remove_file(const std::string& path) { std::remove(path.c_str()); }

bool replace_file(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

#endif

[[noreturn]] void cannot(const char* verb, const std::string& path, const char* reason) {
  fail(ErrorKind::kFile, "Cannot ", verb, " \"", path, "\": ", reason, ".");
}

/// Opening a pipe could block for good, and renaming onto a device would remove the device.
void check_regular(const char* verb, const std::string& path, const Status& status) {
  if (S_ISDIR(status.st_mode)) cannot(verb, path, "it is a directory");
  if (!S_ISREG(status.st_mode)) cannot(verb, path, "it is not a regular file");
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  Status status{};
  if (!get_status(path_, status)) cannot("read", path_, std::strerror(errno));
  check_regular("read", path_, status);
  remaining_ = static_cast<uint64_t>(status.st_size);
  stream_ = open_existing(path_);
  if (!stream_) cannot("read", path_, std::strerror(errno));
}

InputFile::~InputFile() { std::fclose(stream_); }

void InputFile::expect(uint64_t count, uint64_t item_bytes) const {
  if (count > remaining_ / item_bytes) {
    cannot("read", path_, "it is truncated or corrupt, and holds less than its header says");
  }
}

void InputFile::read(void* to, size_t bytes) {
  expect(bytes);
  if (bytes > 0 && std::fread(to, 1, bytes, stream_) != bytes) {
    cannot("read", path_, std::ferror(stream_) ? std::strerror(errno) : "it is truncated");
  }
  remaining_ -= bytes;
}

void InputFile::read_at(uint64_t offset, void* to, size_t bytes) const {
  for (size_t done = 0; done < bytes;) {
    const auto wanted = static_cast<uint32_t>(std::min<size_t>(bytes - done, 1 << 30));
    const int64_t count = read_some(stream_, offset + done, static_cast<char*>(to) + done, wanted);
    if (count == 0) cannot("read", path_, "it is truncated");
    if (count < 0 && errno != EINTR) cannot("read", path_, std::strerror(errno));
    if (count > 0) done += static_cast<size_t>(count);
  }
}

int InputFile::duplicate_descriptor() const {
  const int descriptor = dup(fileno(stream_));
  if (descriptor < 0) cannot("read", path_, std::strerror(errno));
  return descriptor;
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  Status earlier{};
  const bool exists = get_status(target_, earlier);
  if (exists) {
    check_regular("write", path_, earlier);
    if (!is_writable(target_)) fail_to_write();
  }
  // A killed process with the same id may have left its temporary file behind.
  static std::atomic<uint64_t> serial{0};
  do {
    temporary_ = text(target_, ".", getpid(), "-", serial++, ".tmp");
    stream_ = open_new(temporary_);
  } while (!stream_ && errno == EEXIST);
  if (!stream_) fail_to_write();
  if (exists) copy_permissions(earlier, stream_);
}

AtomicFile::~AtomicFile() {
  if (stream_) std::fclose(stream_);
  if (!temporary_.empty()) remove_file(temporary_);
}

void AtomicFile::write(const void* from, size_t bytes) {
  if (bytes > 0 && std::fwrite(from, 1, bytes, stream_) != bytes) fail_to_write();
}

void AtomicFile::commit() {
  if (std::fflush(stream_) != 0 || !reach_disk(stream_)) fail_to_write();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  if (!replace_file(temporary_, target_)) fail_to_write();
  temporary_.clear();
}

void AtomicFile::fail_to_write() const { cannot("write", path_, std::strerror(errno)); }

bool file_exists(const std::string& path) {
  Status status{};
  return get_status(path, status);
}

void write_file_atomically(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents.data(), contents.size());
  file.commit();
}

}  // namespace mx
