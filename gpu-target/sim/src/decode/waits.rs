//! Works out ahead of a run which earlier operations each word can have to wait for.
//!
//! The scoreboard holds a word until each component that it reads or writes has its last result. Within a basic block
//! the writer is known. At its start it may be any writer of that component, and those that ran long ago cost nothing.

use std::collections::HashMap;

use crate::code::{Control, Operation, Shader, ShaderWord, Source};

pub fn find(shader: &mut Shader) {
    let mut writers = vec![Vec::new(); 4 * shader.registers as usize];
    for operation in shader.words.iter().flat_map(|word| &word.operations) {
        written(operation).for_each(|component| writers[component].push(operation.number));
    }
    // For each component that the block has touched, the write that has not been waited for.
    let (mut pending, mut is_first_block) = (HashMap::<usize, Option<usize>>::new(), true);
    for word in &mut shader.words {
        let mut waits = Vec::new();
        for component in touched(word) {
            match pending.insert(component, None) {
                Some(writer) => waits.extend(writer),
                None if is_first_block => {}
                None => waits.extend(&writers[component]),
            }
        }
        waits.sort_unstable();
        waits.dedup();
        word.waits = waits;
        for operation in &word.operations {
            pending.extend(written(operation).map(|component| (component, Some(operation.number))));
        }
        if word.control.is_some() {
            (pending, is_first_block) = (HashMap::new(), false);
        }
    }
}

fn written(operation: &Operation) -> impl Iterator<Item = usize> {
    let is_register = operation.dest.file == 'r';
    let first = 4 * operation.dest.index as usize;
    operation.mask.iter().filter(move |_| is_register).map(move |component| first + component)
}

fn touched(word: &ShaderWord) -> Vec<usize> {
    let condition =
        if let Some(Control::If { condition, .. }) = &word.control { Some(condition) } else { None };
    let read = |source: &Source| match source.register {
        Some(register) if register.file == 'r' => {
            source.components.iter().map(|component| (4 * register.index + component) as usize).collect()
        }
        _ => Vec::new(),
    };
    let sources = word.operations.iter().flat_map(|operation| &operation.sources).chain(condition);
    sources.flat_map(read).chain(word.operations.iter().flat_map(written)).collect()
}
