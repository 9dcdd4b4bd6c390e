// Updates of weights with one learning rate for all, and the chores of a training loop.

#include "ops/updates/update.h"

#include <limits>

#include "ops/common.h"
#include "ops/outputs.h"

namespace mx {
namespace {

struct MomentumParams : UpdateParams {
  double momentum = 0;
  double direct_decay = 0;
};

using P = MomentumParams;

Tensor sgd(const P& /*p*/, WeightUpdate& u) { return update_rules::sgd(u); }

Tensor sgd_with_momentum(const P& p, WeightUpdate& u) {
  return update_rules::sgd_with_momentum(u, p.momentum);
}

Tensor nesterov(const P& p, WeightUpdate& u) {
  return update_rules::nesterov_in_steps(u, p.momentum);
}

Tensor sign_sgd(const P& /*p*/, WeightUpdate& u) {
  return u.descend(u.decayed(apply(Fn::sign, u.raw_gradient)));
}

Tensor signum(const P& p, WeightUpdate& u) {
  const Tensor momentum = u.average(0, p.momentum, -u.clipped_then_decayed());
  return u.descend(u.weight * p.direct_decay - apply(Fn::sign, momentum));
}

Declaration<P> add_plain(Registry& ops, const char* name, const char* help) {
  return with_gradient_params(with_rate(add_update<P>(ops, name, help, {})));
}

Declaration<P> add_with_momentum(Registry& ops, const char* name, const char* help) {
  return with_gradient_params(
      with_rate(add_update<P>(ops, name, help, {{"mom", "The momentum."}}))
          .param("momentum", &P::momentum, any_value(), "The share of `mom` that is kept."));
}

Tensor all_finite(const NoParams&, Call& call) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Tensor is_finite = apply(Fn::lesser, apply(Fn::abs, as_real(call[0])), infinity);
  return cast(reduce_all(Reduce::Kind::kMin, is_finite), DType::kFloat32);
}

struct ResetParams {
  int64_t count = 1;
};

std::vector<std::string> reset_outputs(const ResetParams& p) { return numbered_outputs(p.count); }

Tensors reset(const ResetParams&, Call& call) {
  Tensors zeros;
  for (const Tensor& x : call.inputs) {
    const Tensor zero = constant_like(x, 0);
    call.update(static_cast<int>(zeros.size()), zero);
    zeros.push_back(zero);
  }
  return zeros;
}

}  // namespace

void declare_sgd_updates(Registry& ops) {
  add_plain(ops, "sgd_update",
            "A step of gradient descent. It gives `weight - lr * (grad + wd * weight)`.")
      .ignored_param("lazy_update", ParamKind::kBool)
      .define(by_rule<P>(sgd));

  add_with_momentum(ops, "sgd_mom_update",
                    "A step of gradient descent with momentum. It sets `mom` to "
                    "`momentum * mom - lr * (grad + wd * weight)`, and gives `weight + mom`.")
      .ignored_param("lazy_update", ParamKind::kBool)
      .define(by_rule<P>(sgd_with_momentum));

  add_with_momentum(ops, "nag_mom_update",
                    "A step of gradient descent with Nesterov's momentum. With `s` for "
                    "`lr * (grad + wd * weight)`, it sets `mom` to `momentum * mom - s`, and gives "
                    "`weight + momentum * mom - s`.")
      .define(by_rule<P>(nesterov));

  add_plain(ops, "signsgd_update",
            "A step against the gradient's sign. It gives "
            "`weight - lr * (sign(grad) + wd * weight)`.")
      .define(by_rule<P>(sign_sgd));

  add_with_momentum(ops, "signum_update",
                    "A step along the momentum's sign. It sets `mom` to "
                    "`momentum * mom - (1 - momentum) * (grad + wd * weight)`, and gives "
                    "`weight + lr * (sign(mom) - wd_lh * weight)`.")
      .param("wd_lh", &P::direct_decay, any_value(), "Weight decay that bypasses the momentum.")
      .define(by_rule<P>(signum));

  ops.add("all_finite", "Gives 1 if every element is finite, and otherwise 0.")
      .ignored_param("init_output", ParamKind::kBool)
      .typing(Typing::kOwn)
      .define(all_finite);

  ops.add<ResetParams>("reset_arrays", "Overwrites arrays with zeros, and gives copies of them.")
      .inputs({{"data", "A list of the arrays to overwrite."}})
      .variadic("num_arrays")
      .input_count([](const ResetParams& p) { return static_cast<int>(p.count); })
      .param("num_arrays", &ResetParams::count, operand_count().required(), "The number of arrays.")
      .outputs(reset_outputs)
      .typing(Typing::kOwn)
      .define(reset);
}

}  // namespace mx
