//! The signatures of the built-in functions.

use crate::preprocess::{DERIVATIVES, EXTERNAL_IMAGES, TEXTURE_LOD};
use crate::types::{Component, Sampler, Stage, Type};

/// Functions that have the same forms.
pub struct Family {
    names: &'static [&'static str],
    /// As in the specification, `genType` is a float or a vector of floats, and `vec`, `ivec`, `bvec` and `mat` have
    /// any size. All of those in one form have the same.
    forms: &'static [&'static str],
    pub stage: Option<Stage>,
    pub extension: Option<&'static str>,
}

const fn family(names: &'static [&'static str], forms: &'static [&'static str]) -> Family {
    Family { names, forms, stage: None, extension: None }
}

impl Family {
    const fn only_in(self, stage: Stage) -> Family {
        Family { stage: Some(stage), ..self }
    }

    const fn with(self, extension: &'static str) -> Family {
        Family { extension: Some(extension), ..self }
    }
}

const UNARY: &[&str] = &["genType(genType)"];
const BINARY: &str = "genType(genType, genType)";
const LEVEL: &[&str] = &["vec4(sampler2D, vec2, float)"];
const PROJECTED_LEVEL: &[&str] = &["vec4(sampler2D, vec3, float)", "vec4(sampler2D, vec4, float)"];
const CUBE_LEVEL: &[&str] = &["vec4(samplerCube, vec3, float)"];

#[rustfmt::skip]
static FAMILIES: &[Family] = &[
    family(&["radians", "degrees", "sin", "cos", "tan", "asin", "acos", "atan", "exp", "log", "exp2", "log2"], UNARY),
    family(&["sqrt", "inversesqrt", "abs", "sign", "floor", "ceil", "fract", "normalize"], UNARY),
    family(&["atan", "pow", "reflect"], &[BINARY]),
    family(&["mod", "min", "max"], &[BINARY, "genType(genType, float)"]),
    family(&["clamp"], &["genType(genType, genType, genType)", "genType(genType, float, float)"]),
    family(&["mix", "faceforward", "smoothstep"], &["genType(genType, genType, genType)"]),
    family(&["mix", "refract"], &["genType(genType, genType, float)"]),
    family(&["step"], &[BINARY, "genType(float, genType)"]),
    family(&["smoothstep"], &["genType(float, float, genType)"]),
    family(&["length"], &["float(genType)"]),
    family(&["distance", "dot"], &["float(genType, genType)"]),
    family(&["cross"], &["vec3(vec3, vec3)"]),
    family(&["matrixCompMult"], &["mat(mat, mat)"]),
    family(&["lessThan", "lessThanEqual", "greaterThan", "greaterThanEqual"], &["bvec(vec, vec)", "bvec(ivec, ivec)"]),
    family(&["equal", "notEqual"], &["bvec(vec, vec)", "bvec(ivec, ivec)", "bvec(bvec, bvec)"]),
    family(&["any", "all"], &["bool(bvec)"]),
    family(&["not"], &["bvec(bvec)"]),
    family(&["texture2D"], &["vec4(sampler2D, vec2)"]),
    family(&["texture2DProj"], &["vec4(sampler2D, vec3)", "vec4(sampler2D, vec4)"]),
    family(&["textureCube"], &["vec4(samplerCube, vec3)"]),
    family(&["texture2D"], LEVEL).only_in(Stage::Fragment),
    family(&["texture2DProj"], PROJECTED_LEVEL).only_in(Stage::Fragment),
    family(&["textureCube"], CUBE_LEVEL).only_in(Stage::Fragment),
    family(&["texture2DLod"], LEVEL).only_in(Stage::Vertex),
    family(&["texture2DProjLod"], PROJECTED_LEVEL).only_in(Stage::Vertex),
    family(&["textureCubeLod"], CUBE_LEVEL).only_in(Stage::Vertex),
    family(&["texture2D"], &["vec4(samplerExternalOES, vec2)"]).with(EXTERNAL_IMAGES),
    family(&["texture2DProj"], &["vec4(samplerExternalOES, vec3)", "vec4(samplerExternalOES, vec4)"]).with(EXTERNAL_IMAGES),
    family(&["dFdx", "dFdy", "fwidth"], UNARY).only_in(Stage::Fragment).with(DERIVATIVES),
    family(&["texture2DLodEXT"], LEVEL).only_in(Stage::Fragment).with(TEXTURE_LOD),
    family(&["texture2DProjLodEXT"], PROJECTED_LEVEL).only_in(Stage::Fragment).with(TEXTURE_LOD),
    family(&["textureCubeLodEXT"], CUBE_LEVEL).only_in(Stage::Fragment).with(TEXTURE_LOD),
    family(&["texture2DGradEXT"], &["vec4(sampler2D, vec2, vec2, vec2)"]).with(TEXTURE_LOD),
    family(&["texture2DProjGradEXT"], &["vec4(sampler2D, vec3, vec2, vec2)", "vec4(sampler2D, vec4, vec2, vec2)"]).with(TEXTURE_LOD),
    family(&["textureCubeGradEXT"], &["vec4(samplerCube, vec3, vec3, vec3)"]).with(TEXTURE_LOD),
];

/// One signature of one function.
#[derive(Clone, Copy)]
pub struct Form {
    pub name: &'static str,
    pub family: &'static Family,
    text: &'static str,
}

pub fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().flat_map(|family| family.names).copied()
}

pub fn forms(name: &str) -> impl Iterator<Item = Form> {
    let named = move |family: &'static Family| Some((*family.names.iter().find(|&&it| it == name)?, family));
    FAMILIES
        .iter()
        .filter_map(named)
        .flat_map(|(name, family)| family.forms.iter().map(move |text| Form { name, family, text }))
}

impl Form {
    /// The type of the result, if it takes these arguments.
    pub fn result(self, arguments: &[Type]) -> Option<Type> {
        (1..=4).find_map(|size| {
            let mut types =
                self.text.split(['(', ',', ' ', ')']).filter(|it| !it.is_empty()).map(|it| sized(it, size));
            let result = types.next()??;
            types.eq(arguments.iter().cloned().map(Some)).then_some(result)
        })
    }

    /// Such as `dot(genType, genType)`.
    pub fn usage(self) -> String {
        format!("{}{}", self.name, self.text.trim_start_matches(|it| it != '('))
    }
}

fn sized(word: &str, size: usize) -> Option<Type> {
    let wide = |ty| (size > 1).then_some(ty);
    match word {
        "genType" => Some(Type::vec(size)),
        "vec" => wide(Type::vec(size)),
        "ivec" => wide(Type::Vector(Component::Int, size)),
        "bvec" => wide(Type::Vector(Component::Bool, size)),
        "mat" => wide(Type::Matrix(size)),
        "samplerExternalOES" => Some(Type::Sampler(Sampler::External)),
        _ => Type::from_keyword(word),
    }
}

/// What to write for a function of another version of GLSL, or of HLSL.
pub fn equivalent(name: &str) -> Option<&'static str> {
    Some(match name {
        "texture" | "tex2D" | "textureLod" => "`texture2D(sampler, uv)`",
        "texelFetch" => "`texture2D(sampler, (pixel + 0.5) / size)`",
        "textureSize" => "a `uniform vec2` that holds the size",
        "round" => "`floor(x + 0.5)`",
        "trunc" => "`sign(x) * floor(abs(x))`",
        "saturate" => "`clamp(x, 0.0, 1.0)`",
        "lerp" => "`mix(a, b, t)`",
        "frac" => "`fract(x)`",
        "fmod" => "`mod(x, y)`",
        "atan2" => "`atan(y, x)`",
        "rsqrt" => "`inversesqrt(x)`",
        "transpose" => "`v * m` for `transpose(m) * v`",
        _ => return None,
    })
}
