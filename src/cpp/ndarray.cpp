#include "backend/backends.h"
#include "internals.h"
#include "io/params_file.h"
#include "mxnet/operator.h"

namespace mxnet::cpp {
namespace {

using mx::ErrorKind;

const mx::NDArray& of_size(const NDArray& array, size_t size) {
  if (size != array.Size()) {
    mx::fail(ErrorKind::kShape, "The array has ", array.Size(), " elements, not ", size, ".");
  }
  return unwrap(array);
}

NDArray combine(const char* op, const NDArray& a, const NDArray& b) {
  return Operator(op).PushInput(a).PushInput(b).Invoke().front();
}

NDArray combine(const char* op, const NDArray& a, mx_float value) {
  return Operator(op).SetParam("scalar", value).PushInput(a).Invoke().front();
}

void fill(Operator& op, NDArray& out) { op.SetParam("shape", unwrap(out).shape()).Invoke(out); }

}  // namespace

std::vector<NDArray> wrap_all(const std::vector<mx::NDArray>& arrays) {
  std::vector<NDArray> result;
  result.reserve(arrays.size());
  for (const mx::NDArray& array : arrays) result.push_back(wrap(array));
  return result;
}

std::vector<mx::NDArray> unwrap_all(const std::vector<NDArray>& arrays) {
  std::vector<mx::NDArray> result;
  result.reserve(arrays.size());
  for (const NDArray& array : arrays) result.push_back(unwrap(array));
  return result;
}

NDArray::NDArray(const Shape& shape, const Context& context, bool /*delay_alloc*/) {
  const GpuTurn turn(to_engine(context));
  *this = wrap(mx::NDArray::zeros(shape.extents(), to_engine(context)));
}

NDArray::NDArray(const std::vector<mx_float>& values, const Shape& shape, const Context& context) {
  const GpuTurn turn(to_engine(context));
  *this = wrap(mx::NDArray::from(values, shape.extents(), to_engine(context)));
}

std::map<std::string, NDArray> NDArray::LoadToMap(const std::string& path) {
  const mx::NamedArrays file = mx::load_arrays(path);
  if (file.names.size() != file.arrays.size()) {
    mx::fail(ErrorKind::kFile, "The arrays in \"", path, "\" have no names. Use LoadToList().");
  }
  std::map<std::string, NDArray> arrays;
  for (size_t i = 0; i < file.names.size(); ++i) {
    if (arrays.emplace(file.names[i], wrap(file.arrays[i])).second) continue;
    mx::fail(ErrorKind::kFile, "\"", path, "\" has two arrays named \"", file.names[i],
             "\". Use LoadToList().");
  }
  return arrays;
}

std::vector<NDArray> NDArray::LoadToList(const std::string& path) {
  return wrap_all(mx::load_arrays(path).arrays);
}

void NDArray::Save(const std::string& path, const std::map<std::string, NDArray>& arrays) {
  mx::NamedArrays file;
  for (const auto& [name, array] : arrays) {
    file.names.push_back(name);
    file.arrays.push_back(unwrap(array));
  }
  const GpuTurn turn(file.arrays);
  mx::save_arrays(path, file);
}

void NDArray::Save(const std::string& path, const std::vector<NDArray>& arrays) {
  const mx::NamedArrays file{unwrap_all(arrays), {}};
  const GpuTurn turn(file.arrays);
  mx::save_arrays(path, file);
}

void NDArray::SampleUniform(mx_float low, mx_float high, NDArray* out) {
  fill(Operator("_random_uniform").SetParam("low", low).SetParam("high", high), *out);
}

void NDArray::SampleGaussian(mx_float mean, mx_float deviation, NDArray* out) {
  fill(Operator("_random_normal").SetParam("loc", mean).SetParam("scale", deviation), *out);
}

NDArray& NDArray::operator=(mx_float value) {
  fill(Operator("_full").SetParam("value", value), *this);
  return *this;
}

void NDArray::WaitAll() {
  const GpuTurn turn(to_engine(Context::gpu()));
  mx::finish_work();
}

void NDArray::WaitToRead() const {
  const GpuTurn turn(unwrap(*this).context());
  unwrap(*this).device().wait();
}

std::vector<mx_uint> NDArray::GetShape() const {
  const mx::Shape& shape = unwrap(*this).shape();
  return {shape.begin(), shape.end()};
}

size_t NDArray::Size() const { return static_cast<size_t>(unwrap(*this).size()); }

Context NDArray::GetContext() const {
  const mx::Context context = unwrap(*this).context();
  return {static_cast<DeviceType>(context.type), context.id};
}

const mx_float* NDArray::GetData() const {
  const mx::NDArray& array = unwrap(*this);
  if (array.context().type != mx::DeviceType::kCpu || array.dtype() != mx::DType::kFloat32) {
    mx::fail(ErrorKind::kArgument, "GetData() needs float32 on the CPU. Use SyncCopyToCPU().");
  }
  return static_cast<const mx_float*>(array.device().host_pointer(array.address_to_read()));
}

void NDArray::SyncCopyFromCPU(const mx_float* values, size_t size) {
  const GpuTurn turn(unwrap(*this).context());
  of_size(*this, size).write(values, mx::DType::kFloat32);
}

void NDArray::SyncCopyFromCPU(const std::vector<mx_float>& values) {
  SyncCopyFromCPU(values.data(), values.size());
}

void NDArray::SyncCopyToCPU(mx_float* values, size_t size) const {
  const GpuTurn turn(unwrap(*this).context());
  of_size(*this, size).read(values, mx::DType::kFloat32);
}

void NDArray::SyncCopyToCPU(std::vector<mx_float>* values) const {
  values->resize(Size());
  SyncCopyToCPU(values->data(), values->size());
}

void NDArray::CopyTo(NDArray* other) const {
  const GpuTurn turn(unwrap_all({*this, *other}));
  unwrap(*other).copy_from(unwrap(*this));
}

NDArray NDArray::Copy(const Context& context) const {
  GpuTurn turn(unwrap(*this).context());
  turn.include(to_engine(context));
  return wrap(unwrap(*this).copy_to(to_engine(context)));
}

NDArray NDArray::Slice(mx_uint begin, mx_uint end) const {
  return wrap(unwrap(*this).rows(begin, end));
}

NDArray NDArray::Reshape(const Shape& shape) const {
  return wrap(unwrap(*this).reshaped(shape.extents()));
}

NDArray NDArray::operator+(const NDArray& other) const { return combine("_plus", *this, other); }
NDArray NDArray::operator-(const NDArray& other) const { return combine("_minus", *this, other); }
NDArray NDArray::operator*(const NDArray& other) const { return combine("_mul", *this, other); }
NDArray NDArray::operator/(const NDArray& other) const { return combine("_div", *this, other); }
NDArray NDArray::operator+(mx_float value) const { return combine("_PlusScalar", *this, value); }
NDArray NDArray::operator-(mx_float value) const { return combine("_MinusScalar", *this, value); }
NDArray NDArray::operator*(mx_float value) const { return combine("_MulScalar", *this, value); }
NDArray NDArray::operator/(mx_float value) const { return combine("_DivScalar", *this, value); }

}  // namespace mxnet::cpp
