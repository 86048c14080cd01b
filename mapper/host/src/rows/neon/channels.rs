//! Splits and joins the channels of interleaved pixels.
//!
//! `ld2` to `ld4` and `st2` to `st4` move all the elements of some pixels, but a kernel takes and gives those one
//! register at a time. In between they wait in spare registers, or else in the scratch memory. Pixels of more elements
//! are moved lane by lane.

use std::ops::Range;

use lir::Width;
use plan::{Home, Reach};
use rustc_hash::FxHashMap;

use super::assembler::whole;
use super::instruction::Direction::{self, Load, Store};
use super::instruction::{Inst, V};
use super::{Emitter, SCRATCH, SPARE, TEMPORARIES, vector};
use crate::rows::code::{RowAddress, RowStep};
use crate::rows::isa::Instruction;
use crate::rows::native::AllocatedKernel;
use crate::rows::portable::REGISTER_FILE_BYTES;
use crate::rows::{RowSet, Sampling, WIDEST_REGISTER, sides};

const MOST_ELEMENTS: usize = 4;
/// A room for the pixels that are read, and one for those that are written.
pub const WANTED_REGISTERS: usize = 2 * MOST_ELEMENTS;
const ROOM_BYTES: usize = 16 * MOST_ELEMENTS;

/// Where the elements of some pixels wait.
#[derive(Clone, Copy)]
enum Room {
    Registers(V),
    Scratch(i32),
}

/// For each access that shares an instruction with others, by its position among the steps: the room, and whether it
/// is the one that moves the pixels.
pub struct Channels(FxHashMap<usize, (Room, bool)>);

fn elements(width: Width, place: RowAddress) -> usize {
    place.pitch / width.bytes() as usize
}

impl Channels {
    pub fn plan(kernel: &AllocatedKernel, spare: &mut Range<u8>) -> Self {
        let code = kernel.code;
        let loads = pixel_loads(kernel).into_iter().map(|loads| (loads[0], loads));
        let stores = code.pixel_stores().into_iter().map(|stores| (stores[stores.len() - 1], stores));
        let mut groups = Vec::from_iter(loads.chain(stores));
        groups.sort_unstable_by_key(|(_, positions)| positions[0]);
        let start = code.spill_bytes.next_multiple_of(WIDEST_REGISTER);
        let mut slots = (start..start + REGISTER_FILE_BYTES).step_by(ROOM_BYTES);
        let (mut rooms, mut planned) = (Vec::<(Room, usize)>::new(), FxHashMap::default());
        for (mover, positions) in groups {
            let op = code.op(mover);
            let (Instruction::Load(width) | Instruction::Store(width)) = op.instruction else { continue };
            if elements(width, op.place) > MOST_ELEMENTS {
                continue;
            }
            if !rooms.iter().any(|&(_, busy_until)| busy_until < positions[0]) {
                let room = if spare.len() >= MOST_ELEMENTS {
                    spare.start += MOST_ELEMENTS as u8;
                    Some(Room::Registers(vector(spare.start - MOST_ELEMENTS as u8)))
                } else {
                    slots.next().map(|offset| Room::Scratch(offset as i32))
                };
                rooms.extend(room.map(|room| (room, 0)));
            }
            if let Some((room, busy_until)) =
                rooms.iter_mut().find(|(_, busy_until)| *busy_until < positions[0])
            {
                *busy_until = positions[positions.len() - 1];
                planned.extend(positions.iter().map(|&position| (position, (*room, position == mover))));
            }
        }
        Self(planned)
    }
}

/// The groups of loads that read the same pixels. Each channel of an input is an operand of its own, so this needs to
/// know whose pointers lead to the same bytes. They do where no border comes into it.
fn pixel_loads(&AllocatedKernel { code, operands, rows, task, .. }: &AllocatedKernel) -> Vec<Vec<usize>> {
    let program = task.stages.program;
    let identity = Sampling::identity(sides(program, task.stages.nest.domain));
    let (mut inputs, mut sources) = (FxHashMap::default(), Vec::new());
    for operand in operands {
        let is_plain = operand.reach == Reach::default() && operand.sampling == identity;
        let first = match operand.rows {
            RowSet::Image(image) if is_plain && let Home::Input(input) = program.buffers[image].home => {
                *inputs.entry(input).or_insert(operand.first_pointer)
            }
            _ => operand.first_pointer,
        };
        sources.extend(first..first + operand.pointers(rows).len());
    }
    let (mut groups, mut open) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (position, step) in code.steps.iter().enumerate() {
        match step {
            RowStep::Do(op) if matches!(op.instruction, Instruction::Load(_)) && op.is_strided() => {
                let RowAddress { pointer, index, offset, .. } = op.place;
                let key = (pointer.map(|pointer| sources[pointer]), index, offset, op.instruction);
                let group = *open.entry(key).or_insert(groups.len());
                groups.resize(groups.len().max(group + 1), Vec::new());
                groups[group].push(position);
            }
            RowStep::Do(op) if !op.instruction.gives_scalar() => {}
            _ => open.clear(),
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}

impl Emitter {
    pub fn load_channel(&mut self, position: usize, width: Width, place: RowAddress, dest: V) {
        let (count, own) = (elements(width, place), place.within / width.bytes() as usize);
        match self.channels.0.get(&position) {
            _ if count > MOST_ELEMENTS => self.move_lanes(Load, width, place, dest),
            Some(&(Room::Registers(first), is_mover)) => {
                if is_mover {
                    self.move_pixels(Load, width, place, first);
                }
                self.asm.copy(dest, first.after(own));
            }
            Some(&(Room::Scratch(room), false)) => self.move_waiting(Load, room, own, dest),
            planned => {
                let planned = planned.copied();
                self.move_pixels(Load, width, place, TEMPORARIES[0]);
                self.asm.copy(dest, TEMPORARIES[own]);
                if let Some((Room::Scratch(room), _)) = planned {
                    (0..count)
                        .for_each(|element| self.move_waiting(Store, room, element, TEMPORARIES[element]));
                }
            }
        }
    }

    pub fn store_channel(&mut self, position: usize, width: Width, place: RowAddress, source: V) {
        let (count, own) = (elements(width, place), place.within / width.bytes() as usize);
        match self.channels.0.get(&position) {
            None => self.move_lanes(Store, width, place, source),
            Some(&(Room::Registers(first), is_mover)) => {
                self.asm.copy(first.after(own), source);
                if is_mover {
                    self.move_pixels(Store, width, place, first);
                }
            }
            Some(&(Room::Scratch(room), false)) => self.move_waiting(Store, room, own, source),
            Some(&(Room::Scratch(room), true)) => {
                self.asm.copy(TEMPORARIES[own], source);
                for element in (0..count).filter(|&element| element != own) {
                    self.move_waiting(Load, room, element, TEMPORARIES[element]);
                }
                self.move_pixels(Store, width, place, TEMPORARIES[0]);
            }
        }
    }

    fn move_waiting(&mut self, direction: Direction, room: i32, element: usize, register: V) {
        self.asm.access(direction, whole(register), SCRATCH, room + 16 * element as i32);
    }

    fn move_pixels(&mut self, direction: Direction, width: Width, place: RowAddress, first: V) {
        let (base, elements) = (self.base(place), elements(width, place) as u8);
        let at = self.asm.exact_address(base, place.offset);
        self.asm.push(Inst::Pixels { direction, first, elements, size: width as u8, at });
    }

    fn move_lanes(&mut self, direction: Direction, width: Width, place: RowAddress, vector: V) {
        let (base, size) = (self.base(place), width as u8);
        for lane in 0..16 >> size {
            self.asm.add(
                SPARE,
                base,
                place.offset + (place.within + usize::from(lane) * place.pitch) as i32,
                false,
            );
            self.asm.push(Inst::Lane { direction, vector, lane, size, at: SPARE });
        }
    }
}
