//! The types of SQL values.
//!
//! Arrow marks JSON with field metadata, which most kernels drop. So types are
//! tracked here while planning, arrays are untagged, and only schemas get the tag.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};

const EXTENSION_KEY: &str = "ARROW:extension:name";
const JSON_EXTENSION: &str = "arrow.json";

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Null,
    Bool,
    Int,
    Real,
    Double,
    Decimal(u8, i8),
    Text,
    /// Always valid, and on one line.
    Json,
    Binary,
    Timestamp,
    /// A date, a time of day or an interval.
    Temporal(DataType),
    List(Arc<Type>),
    Struct(Arc<[(String, Type)]>),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    /// The type that holds the values of an Arrow type, whatever their width or layout.
    pub fn of(arrow: &DataType) -> Option<Self> {
        use DataType as D;
        Some(match arrow {
            D::Null => Self::Null,
            D::Boolean => Self::Bool,
            _ if arrow.is_integer() => Self::Int,
            D::Float16 | D::Float32 => Self::Real,
            D::Float64 => Self::Double,
            D::Decimal32(p, s) | D::Decimal64(p, s) | D::Decimal128(p, s) if *s >= 0 => Self::Decimal(*p, *s),
            D::Utf8 | D::LargeUtf8 | D::Utf8View => Self::Text,
            D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => Self::Binary,
            D::Timestamp(..) => Self::Timestamp,
            _ if arrow.is_temporal() => Self::Temporal(arrow.clone()),
            D::Dictionary(_, values) => Self::of(values)?,
            D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _) => Self::list(Self::of(item.data_type())?),
            D::Struct(fields) if !fields.is_empty() => {
                let fields = fields.iter().map(|field| Some((field.name().clone(), Self::of(field.data_type())?)));
                Self::Struct(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The type of a table's column, if the contract allows it.
    pub fn of_column(field: &Field) -> Option<Self> {
        let tagged = field.metadata().get(EXTENSION_KEY).is_some_and(|name| name == JSON_EXTENSION);
        match field.data_type() {
            DataType::Utf8 if tagged => Some(Self::Json),
            DataType::List(item) => Self::of_column(item).map(Self::list),
            arrow @ (DataType::Utf8
            | DataType::Int64
            | DataType::Float64
            | DataType::Boolean
            | DataType::Timestamp(TimeUnit::Nanosecond, None)) => Self::of(arrow),
            _ => None,
        }
    }

    /// The Arrow type of this type's arrays.
    pub fn arrow(&self) -> DataType {
        self.arrow_with(Self::untagged_field)
    }

    pub fn untagged_field(&self, name: &str) -> Field {
        Field::new(name, self.arrow(), true)
    }

    /// The field by which the host knows this type.
    pub fn tagged_field(&self, name: &str) -> Field {
        let field = Field::new(name, self.arrow_with(Self::tagged_field), true);
        match self {
            Self::Json => field.with_metadata(HashMap::from([(EXTENSION_KEY.to_owned(), JSON_EXTENSION.to_owned())])),
            _ => field,
        }
    }

    /// The item field of a list of this type.
    pub fn item(&self) -> FieldRef {
        Arc::new(self.untagged_field("item"))
    }

    fn arrow_with(&self, field: fn(&Self, &str) -> Field) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int64,
            Self::Real => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale),
            Self::Text | Self::Json => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::Temporal(arrow) => arrow.clone(),
            Self::List(element) => DataType::List(Arc::new(field(element, "item"))),
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, ty)| field(ty, name)).collect::<Fields>())
            }
        }
    }

    /// The type in which a value of this type goes to the host.
    pub fn printed(&self) -> Self {
        match self {
            Self::Binary | Self::Temporal(_) => Self::Text,
            Self::Decimal(..) => Self::Json,
            Self::List(element) => Self::list(element.printed()),
            Self::Struct(fields) => {
                Self::Struct(fields.iter().map(|(name, ty)| (name.clone(), ty.printed())).collect())
            }
            _ => self.clone(),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Real | Self::Double | Self::Decimal(..))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_))
    }

    /// How many types this one is made of, itself included.
    pub fn parts(&self) -> usize {
        1 + match self {
            Self::List(element) => element.parts(),
            Self::Struct(fields) => fields.iter().map(|(_, ty)| ty.parts()).sum(),
            _ => 0,
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::List(element) => 1 + element.depth(),
            Self::Struct(fields) => 1 + fields.iter().map(|(_, ty)| ty.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Bool => "BOOLEAN",
            Self::Int => "BIGINT",
            Self::Real => "REAL",
            Self::Double => "DOUBLE",
            Self::Text => "VARCHAR",
            Self::Json => "JSON",
            Self::Binary => "BYTEA",
            Self::Timestamp => "TIMESTAMP",
            Self::Temporal(DataType::Date32 | DataType::Date64) => "DATE",
            Self::Temporal(DataType::Time32(_) | DataType::Time64(_)) => "TIME",
            Self::Temporal(_) => "INTERVAL",
            Self::Decimal(precision, scale) => return write!(f, "DECIMAL({precision}, {scale})"),
            Self::List(element) => return write!(f, "{element}[]"),
            Self::Struct(fields) => {
                let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
                return write!(f, "STRUCT({})", names.join(", "));
            }
        })
    }
}
