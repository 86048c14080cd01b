//! Makes C identifiers of the names in a program.

use rustc_hash::FxHashSet;

/// The words of C and C++, the types that the header uses, and the macros in lower case that compilers and the standard
/// headers define.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char16_t \
    char32_t char8_t class co_await co_return co_yield compl complex concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else enum errno explicit export extern false far \
    float for friend goto i386 if imaginary inline int interface linux long math_errhandling mips mutable namespace near \
    new noexcept noreturn not not_eq nullptr operator or or_eq pixel private protected public register reinterpret_cast \
    requires restrict return short signed sizeof small sparc static static_assert static_cast stderr stdin stdout struct \
    sun switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned \
    using vector virtual void volatile wchar_t while xor xor_eq";

/// The same name with only ASCII letters, digits and single underscores, starting with a letter.
pub fn identifier(name: &str) -> String {
    let spelt = |character: char| match character {
        _ if character.is_ascii_alphanumeric() => character.to_string(),
        _ if character.is_alphanumeric() => format!("u{:04x}", u32::from(character)),
        _ => "_".into(),
    };
    let spelt: String = name.chars().map(spelt).collect();
    let words = Vec::from_iter(spelt.split('_').filter(|word| !word.is_empty())).join("_");
    if words.starts_with(|first: char| first.is_ascii_alphabetic()) { words } else { format!("m{words}") }
}

/// The names of a structure's members.
pub struct Members {
    taken: FxHashSet<String>,
    prefix: String,
}

impl Members {
    /// `prefix` starts the names of the header's own types.
    pub fn new(prefix: &str, own: &[&str]) -> Self {
        let taken = RESERVED.split_whitespace().chain(own.iter().copied()).map(String::from).collect();
        Self { taken, prefix: prefix.into() }
    }

    /// A name like `wanted` that no keyword, macro, type or earlier member has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let plain = identifier(wanted);
        let may_be_macro =
            !plain.contains(|it: char| it.is_ascii_lowercase()) && (plain.len() > 1 || plain == "I");
        let is_own_type =
            ["_image_", "_const_image_"].iter().any(|it| plain.starts_with(&format!("{}{it}", self.prefix)));
        let is_free = !may_be_macro && !is_own_type && !plain.ends_with("_t");
        let others =
            (1..).map(|count| if count == 1 { format!("{plain}_") } else { format!("{plain}_{count}_") });
        let mut candidates = is_free.then(|| plain.clone()).into_iter().chain(others);
        candidates.find(|name| self.taken.insert(name.clone())).expect("there is no last candidate")
    }
}

/// A local's name: the source's, if it has one, and a suffix that makes it unique.
pub fn local(name: Option<&str>, suffix: String) -> String {
    match name {
        Some(name) => format!("{}_{suffix}", identifier(name).to_lowercase()),
        None => suffix,
    }
}
