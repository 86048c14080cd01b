//! Loads and stores. Both memories are kept as 32-bit words, so an access is a function on one word.

use crate::function::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub bytes: u8,
    pub is_store: bool,
    /// Of the word, the value's first bit in it, and for a store the value. Gives the value, or the new word.
    pub function: Function,
}

impl Access {
    pub const fn load(bytes: u8, function: Function) -> Access {
        Access { bytes, is_store: false, function }
    }

    pub const fn store(bytes: u8, function: Function) -> Access {
        Access { bytes, is_store: true, function }
    }

    /// The word that an address lies in and its first bit there, unless it is misaligned or out of range.
    #[inline(always)]
    pub fn locate(self, address: u32, memory_bytes: u32) -> Option<(u32, u32)> {
        let bytes = u32::from(self.bytes);
        let legal = address & (bytes - 1) == 0 && address < memory_bytes.saturating_sub(bytes - 1);
        legal.then_some((address / 4, address % 4 * 8))
    }

    /// Says why [`Access::locate`] refused an address. `directive` is the one that declares the memory.
    pub fn describe_fault(self, address: u32, memory_bytes: u32, directive: &str) -> String {
        let action = if self.is_store { "stores" } else { "loads" };
        let cause = match address.is_multiple_of(self.bytes.into()) {
            true => format!("which is out of range: the header declares `{directive} {memory_bytes}`"),
            false => format!("which is misaligned: it must be a multiple of {}", self.bytes),
        };
        format!("{action} {} bits at address {}, {cause}", 8 * self.bytes, address as i32)
    }
}
