//! Elements of any storage type, borrowed from the caller.

use crate::{Data, Element};

macro_rules! slices {
    ($($variant:ident: $stored:ty),*) => {
        /// Elements to read, in row-major order. Any `&[T]` of a storage type converts to it.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub enum Slice<'a> {
            $($variant(&'a [$stored]),)*
        }

        /// Elements to overwrite, in row-major order. Any `&mut [T]` of a storage type converts to it.
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum SliceMut<'a> {
            $($variant(&'a mut [$stored]),)*
        }

        $(
            impl<'a> From<&'a [$stored]> for Slice<'a> {
                fn from(values: &'a [$stored]) -> Self {
                    Slice::$variant(values)
                }
            }

            impl<'a> From<&'a mut [$stored]> for SliceMut<'a> {
                fn from(values: &'a mut [$stored]) -> Self {
                    SliceMut::$variant(values)
                }
            }
        )*

        impl<'a> From<&'a Data> for Slice<'a> {
            fn from(data: &'a Data) -> Self {
                match data {
                    $(Data::$variant(values) => Slice::$variant(values),)*
                }
            }
        }

        impl<'a> From<&'a mut Data> for SliceMut<'a> {
            fn from(data: &'a mut Data) -> Self {
                match data {
                    $(Data::$variant(values) => SliceMut::$variant(values),)*
                }
            }
        }

        impl<'a> Slice<'a> {
            /// The type of the elements, and their number.
            pub(crate) fn contents(self) -> (Element, usize) {
                match self {
                    $(Slice::$variant(values) => (Element::$variant, values.len()),)*
                }
            }

            pub(crate) fn to_data(self) -> Data {
                match self {
                    $(Slice::$variant(values) => Data::$variant(values.to_vec()),)*
                }
            }

            pub(crate) fn as_ptr(self) -> *const u8 {
                match self {
                    $(Slice::$variant(values) => values.as_ptr().cast(),)*
                }
            }

            pub(crate) fn for_host(self) -> host::Input<'a> {
                match self {
                    $(Slice::$variant(values) => host::Input::new(values),)*
                }
            }
        }

        impl<'a> SliceMut<'a> {
            pub(crate) fn as_slice(&self) -> Slice<'_> {
                match self {
                    $(SliceMut::$variant(values) => Slice::$variant(values),)*
                }
            }

            pub(crate) fn reborrow(&mut self) -> SliceMut<'_> {
                match self {
                    $(SliceMut::$variant(values) => SliceMut::$variant(values),)*
                }
            }

            /// `data` has the same type and length.
            pub(crate) fn copy_from(&mut self, data: &Data) {
                match (self, data) {
                    $((SliceMut::$variant(to), Data::$variant(from)) => to.copy_from_slice(from),)*
                    _ => unreachable!("the types have been checked"),
                }
            }

            pub(crate) fn into_ptr(self) -> *mut u8 {
                match self {
                    $(SliceMut::$variant(values) => values.as_mut_ptr().cast(),)*
                }
            }

            pub(crate) fn for_host(self) -> host::Output<'a> {
                match self {
                    $(SliceMut::$variant(values) => host::Output::new(values),)*
                }
            }
        }
    };
}

slices!(Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64, F32: f32);

impl Slice<'_> {
    pub(crate) fn contains_integer(self, wanted: i64) -> bool {
        fn contains<T: TryFrom<i64> + PartialEq>(values: &[T], wanted: i64) -> bool {
            T::try_from(wanted).is_ok_and(|wanted| values.contains(&wanted))
        }
        match self {
            Slice::U8(values) => contains(values, wanted),
            Slice::I8(values) => contains(values, wanted),
            Slice::U16(values) => contains(values, wanted),
            Slice::I16(values) => contains(values, wanted),
            Slice::U32(values) => contains(values, wanted),
            Slice::I32(values) => contains(values, wanted),
            Slice::I64(values) => contains(values, wanted),
            Slice::Bool(_) | Slice::F32(_) => false,
        }
    }
}
