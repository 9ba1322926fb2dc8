//! Element-wise arithmetic with broadcasting.

use alloc::vec::Vec;

use super::transfer::Port;
use super::{Kernel, Out, Tensor};
use crate::error::{Result, fail};
use crate::kernel::{Arithmetic, Operator, Rounding};
use crate::layout::broadcast_shape;
use crate::ops::{Source, Workspace};

impl Tensor {
    /// There are three operands for [`Operator::Fma`], and otherwise two.
    pub fn combine(
        workspace: &mut Workspace,
        operator: Operator,
        operands: &[&Tensor],
        rounding: Rounding,
        out: Out,
    ) -> Result<Tensor> {
        let (dtype, name) = (operands[0].dtype, operator.name());
        let mut shape = Vec::new();
        for operand in operands {
            operand.check_plain(name)?;
            operand.check_same_type("an operand", dtype)?;
            shape = broadcast_shape(&shape, &operand.layout.shape())?;
        }
        let Some(arithmetic) = Arithmetic::new(dtype.element, operator, rounding) else {
            let integers =
                if matches!(operator, Operator::Div | Operator::Fma) { "" } else { ", or an integer type" };
            fail!(
                UnsupportedDtype,
                "{name} takes float32, float16 or bfloat16{integers}, not {dtype}; cast the tensor first"
            );
        };
        let leader = operands.iter().find(|operand| operand.is_remote()).unwrap_or(&operands[0]);
        let target = out.prepare_plain(leader, dtype, &shape)?;
        let mut inputs = Vec::with_capacity(3);
        for operand in operands {
            inputs.push(target.shield(workspace, operand, out.aliasing)?);
        }
        if target.is_remote() {
            target.run(Kernel::Combine(operator, rounding), &inputs, 0)?;
            return Ok(target);
        }
        let ports = [0, 1, inputs.len() - 1].map(|i| Port::new(&inputs[i], true));
        let sources = ports.each_ref().map(|port| port as &dyn Source);
        let lends = !inputs.iter().any(|input| input.shares_storage_with(&target));
        workspace.combine(
            &arithmetic,
            &sources[..inputs.len()],
            &Port::new(&target, lends),
            target.layout.count(),
        );
        Ok(target)
    }
}
