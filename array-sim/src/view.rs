//! The mesh as an observer sees it. The array lags behind the controller, and catches up only when looked at.

use machine::assembly::Register;
use machine::simulation::{Activity, State};

use crate::array::Array;
use crate::code::{Code, Fault};

pub struct View<'a> {
    code: &'a Code,
    scalars: &'a [u32],
    array: &'a mut Array,
    fault: Option<Fault>,
}

impl View<'_> {
    /// Lets `look` see the machine, and then gives any fault that this has brought to light.
    pub fn show<T>(
        code: &Code,
        scalars: &[u32],
        array: &mut Array,
        look: impl FnOnce(&mut dyn State) -> T,
    ) -> Result<T, Fault> {
        let mut view = View { code, scalars, array, fault: None };
        let seen = look(&mut view);
        view.fault.map_or(Ok(seen), Err)
    }

    fn catch_up(&mut self) -> Option<()> {
        self.fault = self.fault.take().or_else(|| self.array.flush().err());
        self.fault.is_none().then_some(())
    }
}

impl State for View<'_> {
    fn has_faulted(&mut self) -> bool {
        self.catch_up().is_none()
    }

    fn read(&mut self, register: Register, element: usize, _: usize) -> Option<u64> {
        self.catch_up()?;
        let value = match register.file {
            's' => self.scalars.get(register.index as usize).copied(),
            _ => self.array.read(*self.code.registers.get(&register)?, element),
        };
        value.map(u64::from)
    }

    fn take_activity(&mut self) -> Option<Activity> {
        self.catch_up()?;
        self.array.take_activity()
    }
}
