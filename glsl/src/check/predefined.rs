//! The built-in variables and constants.

use std::rc::Rc;

use mlang::Span;

use super::{Checker, Symbol};
use crate::checked::{Global, Slot, Source};
use crate::preprocess::EXTERNAL_IMAGES;
use crate::types::{Sampler, Stage, Type};
use crate::value::Value;

/// The least that the specification allows. mmap holds a shader to none but the last.
const LIMITS: [(&str, f32); 8] = [
    ("gl_MaxVertexAttribs", 8.0),
    ("gl_MaxVertexUniformVectors", 128.0),
    ("gl_MaxVaryingVectors", 8.0),
    ("gl_MaxVertexTextureImageUnits", 0.0),
    ("gl_MaxCombinedTextureImageUnits", 8.0),
    ("gl_MaxTextureImageUnits", 8.0),
    ("gl_MaxFragmentUniformVectors", 16.0),
    ("gl_MaxDrawBuffers", 1.0),
];

impl Checker<'_, '_, '_> {
    pub(super) fn predefine(&mut self) {
        const INPUT: Option<&str> = Some("a built-in input");
        let given = |value| Source::Shader(Some(value));
        let (name, source) = ("discarded".into(), Source::Shader(None));
        self.globals.push(Global {
            name,
            ty: Type::BOOL,
            span: Span::default(),
            source,
            read_only: None,
            is_used: true,
        });
        if self.stage == Stage::Vertex {
            self.built_in("gl_Position", Type::vec(4), Source::Shader(None), None);
            self.built_in("gl_PointSize", Type::FLOAT, Source::Shader(None), None);
        } else {
            let faces_front = Value::Tensor(self.graph.truth(true));
            let no_point =
                Value::Missing("a run draws a rectangle and no points, so it has no `gl_PointCoord`".into());
            self.built_in("gl_FragColor", Type::vec(4), Source::Shader(None), None);
            self.built_in("gl_FragData", Type::Array(Rc::new(Type::vec(4)), 1), Source::Shader(None), None);
            self.built_in("gl_FragCoord", Type::vec(4), Source::FragCoord, INPUT);
            self.built_in("gl_FrontFacing", Type::BOOL, given(faces_front), INPUT);
            self.built_in("gl_PointCoord", Type::vec(2), given(no_point), INPUT);
        }
        let depths = [("near", 0.0), ("far", 1.0), ("diff", 1.0)];
        let range = Type::structure(
            "gl_DepthRangeParameters",
            depths.map(|(name, _)| (name.into(), Type::FLOAT)).into(),
        );
        let values = Value::Parts(depths.map(|(_, depth)| Value::Tensor(self.graph.float(depth))).into());
        self.enter("gl_DepthRangeParameters", Symbol::Type(range.clone()));
        self.built_in("gl_DepthRange", range, given(values), Some("a uniform"));
        for (name, limit) in LIMITS {
            let limit = Value::Tensor(self.graph.float(limit));
            self.enter(name, Symbol::Constant(Type::INT, limit));
        }
        if self.extensions.contains(&EXTERNAL_IMAGES) {
            self.enter("samplerExternalOES", Symbol::Type(Type::Sampler(Sampler::External)));
        }
    }

    fn built_in(&mut self, name: &'static str, ty: Type, source: Source, read_only: Option<&'static str>) {
        let slot = Slot::Global(self.globals.len());
        self.globals.push(Global {
            name: name.into(),
            ty: ty.clone(),
            span: Span::default(),
            source,
            read_only,
            is_used: false,
        });
        self.enter(name, Symbol::Variable(slot, ty));
    }
}
