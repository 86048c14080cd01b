//! The types of GLSL.

use std::fmt;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Vertex,
    Fragment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Component {
    Bool,
    Int,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampler {
    Flat,
    Cube,
    /// A camera's frame, which is a flat texture to the shader.
    External,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// With one component, a scalar.
    Vector(Component, usize),
    Matrix(usize),
    Sampler(Sampler),
    Struct(Struct),
    Array(Rc<Type>, usize),
}

/// Each definition is a type of its own.
#[derive(Clone, Debug)]
pub struct Struct(pub Rc<Definition>);

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub fields: Vec<(String, Type)>,
    pub contents: Contents,
}

/// What a type holds, at any depth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// How many scalars, vectors, matrices and samplers.
    pub members: usize,
    pub depth: usize,
    pub has_array: bool,
    pub has_sampler: bool,
}

impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Struct {}

impl std::hash::Hash for Struct {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}

impl Type {
    pub const BOOL: Type = Type::Vector(Component::Bool, 1);
    pub const INT: Type = Type::Vector(Component::Int, 1);
    pub const FLOAT: Type = Type::vec(1);

    pub const KEYWORDS: [&str; 18] = [
        "void",
        "bool",
        "int",
        "float",
        "vec2",
        "vec3",
        "vec4",
        "ivec2",
        "ivec3",
        "ivec4",
        "bvec2",
        "bvec3",
        "bvec4",
        "mat2",
        "mat3",
        "mat4",
        "sampler2D",
        "samplerCube",
    ];

    pub const fn vec(length: usize) -> Type {
        Type::Vector(Component::Float, length)
    }

    pub fn from_keyword(word: &str) -> Option<Type> {
        Some(match word.as_bytes() {
            b"void" => Type::Void,
            b"bool" => Type::BOOL,
            b"int" => Type::INT,
            b"float" => Type::FLOAT,
            b"sampler2D" => Type::Sampler(Sampler::Flat),
            b"samplerCube" => Type::Sampler(Sampler::Cube),
            [family @ .., digit @ b'2'..=b'4'] => match (family, usize::from(digit - b'0')) {
                (b"vec", length) => Type::vec(length),
                (b"ivec", length) => Type::Vector(Component::Int, length),
                (b"bvec", length) => Type::Vector(Component::Bool, length),
                (b"mat", side) => Type::Matrix(side),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub fn structure(name: &str, fields: Vec<(String, Type)>) -> Type {
        let contents =
            fields.iter().map(|(_, ty)| ty.contents()).fold(Contents::default(), |all, own| Contents {
                members: all.members.saturating_add(own.members),
                depth: all.depth.max(own.depth + 1),
                has_array: all.has_array || own.has_array,
                has_sampler: all.has_sampler || own.has_sampler,
            });
        Type::Struct(Struct(Rc::new(Definition { name: name.into(), fields, contents })))
    }

    pub fn contents(&self) -> Contents {
        match self {
            Type::Struct(definition) => definition.0.contents,
            Type::Array(item, length) => {
                let own = item.contents();
                Contents { members: own.members.saturating_mul(*length), has_array: true, ..own }
            }
            _ => {
                Contents { members: 1, has_sampler: matches!(self, Type::Sampler(_)), ..Contents::default() }
            }
        }
    }

    /// Of a scalar, a vector or a matrix.
    pub fn component(&self) -> Option<Component> {
        match *self {
            Type::Vector(component, _) => Some(component),
            Type::Matrix(_) => Some(Component::Float),
            _ => None,
        }
    }

    /// The lengths of a vector or a matrix, which is an array of columns.
    pub fn shape(&self) -> Vec<usize> {
        match *self {
            Type::Vector(_, length @ 2..) => vec![length],
            Type::Matrix(side) => vec![side, side],
            _ => vec![],
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Type::Vector(_, 1))
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.component(), Some(Component::Int | Component::Float))
    }

    pub fn without_array(&self) -> &Type {
        if let Type::Array(item, _) = self { item } else { self }
    }

    /// What `[]` gives, and how many there are.
    pub fn items(&self) -> Option<(Type, usize)> {
        match *self {
            Type::Vector(component, length @ 2..) => Some((Type::Vector(component, 1), length)),
            Type::Matrix(side) => Some((Type::vec(side), side)),
            Type::Array(ref item, length) => Some((Type::clone(item), length)),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => out.write_str("void"),
            Type::Vector(component, 1) => out.write_str(["bool", "int", "float"][*component as usize]),
            Type::Vector(component, length) => {
                write!(out, "{}vec{length}", ["b", "i", ""][*component as usize])
            }
            Type::Matrix(side) => write!(out, "mat{side}"),
            Type::Sampler(kind) => {
                out.write_str(["sampler2D", "samplerCube", "samplerExternalOES"][*kind as usize])
            }
            Type::Struct(definition) => out.write_str(&definition.0.name),
            Type::Array(item, length) => write!(out, "{item}[{length}]"),
        }
    }
}
