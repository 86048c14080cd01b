//! The planner against made-up targets: the shape of its nests, their text, and the verifier.

mod shapes;
mod verifier;

use ir::{Affine, Passes, Size};
use mlang::{NoImports, SourceFile};
use mmap_plan::{
    Capabilities, Facts, FusionCosts, PerAxis, Placement, Program, Routine, Support, Target, plan, verify,
};

/// Has only what every target must.
struct Bare;

/// Has all that a target can.
struct Rich {
    reload: u32,
}

const RICH: Rich = Rich { reload: 24 };

impl Target for Bare {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: 0,
            gathers: Placement::Stored,
            mixes_sinks: false,
            updates_in_place: false,
        }
    }

    fn costs(&self) -> FusionCosts {
        FusionCosts { reload: 2, shares_lines: false, stores_per_nest: 4, fused_halo_rows: None }
    }
}

impl Target for Rich {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            shuffle_lanes: 16,
            gathers: Placement::Fused,
            mixes_sinks: true,
            updates_in_place: true,
        }
    }

    fn costs(&self) -> FusionCosts {
        FusionCosts { reload: self.reload, shares_lines: true, stores_per_nest: 4, fused_halo_rows: Some(8) }
    }

    fn bits_in_a_word(&self, _: Size) -> u32 {
        32
    }

    fn resamples(&self, _: Size, _: Size, _: PerAxis<Affine>) -> bool {
        true
    }

    fn runs_recurrence(&self, _: &Facts, _: &ir::Loop) -> bool {
        true
    }

    fn pixel_loop(&self, _: &Facts, _: &ir::Loop) -> Option<Placement> {
        Some(Placement::Fused)
    }

    fn routine(&self, _: Routine) -> Option<Support> {
        Some(Support { fills_outputs: true, has_by_product: true })
    }
}

const SIZE: [u32; 2] = [64, 48];

fn planned(source: &str, target: &dyn Target, least_size: [u32; 2], passes: Passes) -> Program {
    let typed = mlang::compile(SourceFile::new("p.m", source), &mut NoImports).unwrap();
    let mut module = match least_size {
        SIZE => ir::lower(&typed, &typed.resolve_sizes(SIZE, &vec![SIZE; typed.inputs.len()]).unwrap()),
        _ => ir::lower_for_sizes(&typed, least_size, SIZE),
    };
    ir::optimise(&mut module, &passes);
    ir::legalise(&mut module, &passes);
    plan(&module, target, &passes)
}

#[test]
fn the_nests_of_every_sample_are_well_formed_and_can_be_read_back() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "m")) {
        let source = std::fs::read_to_string(&path).unwrap();
        for target in [&Bare as &dyn Target, &RICH] {
            for (least_size, passes) in
                [(SIZE, Passes::all()), (SIZE, Passes::none()), ([1, 1], Passes::all())]
            {
                let text = planned(&source, target, least_size, passes).to_string();
                let read: Program = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
                assert_eq!((verify(&read), read.to_string()), (Ok(()), text), "{}", path.display());
            }
        }
    }
}
