//! The Flight service. No status made here may quote a batch.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse,
    PollInfo, PutResult, SchemaResult, Ticket,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::plans::{self, Plans};
use super::running::{Activity, Running};
use super::{ipc, whole};
use crate::eval::Keys;
use crate::functions::catalog;
use crate::proto::{
    BatchContext, FunctionsResponse, InspectRequest, InspectResponse, Plan, PrepareRequest, PrepareResponse,
    StreamOptions, TraceResponse,
};
use crate::sql;

type Answer<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Default)]
pub struct Service {
    plans: Arc<Plans>,
    running: Arc<Running>,
}

/// Runs `work` where it cannot hold up health checks or other streams.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T, Status> + Send + 'static) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Status::internal("the engine panicked"))?
}

fn decode<M: Message + Default>(bytes: &[u8], what: &str) -> Result<M, Status> {
    M::decode(bytes).map_err(|_| Status::invalid_argument(format!("malformed {what}")))
}

fn inspect(request: InspectRequest) -> InspectResponse {
    match sql::inspect(&request.sql) {
        Ok((dataset, position)) => InspectResponse { dataset, position: Some(position), diagnostics: Vec::new() },
        Err(diagnostic) => InspectResponse { diagnostics: vec![diagnostic], ..Default::default() },
    }
}

fn prepare(plans: &Plans, request: PrepareRequest) -> Result<PrepareResponse, Status> {
    let query = match plans.get(request.sql, request.table)? {
        Ok(query) => query,
        Err(diagnostic) => return Ok(PrepareResponse { plan: None, diagnostics: vec![diagnostic] }),
    };
    let plan = Plan {
        input_columns: query.input_schema.fields().iter().map(|field| field.name().clone()).collect(),
        outputs: query.outputs.clone(),
        keys: query.keys.clone(),
        output_schema: ipc::encapsulate(&query.output_schema).map_err(|error| Status::internal(error.to_string()))?,
    };
    Ok(PrepareResponse { plan: Some(plan), diagnostics: Vec::new() })
}

fn trace(request: PrepareRequest) -> Result<TraceResponse, Status> {
    let traced = sql::trace(&request.sql, &plans::declared(&request.table.unwrap_or_default())?);
    Ok(traced.unwrap_or_else(|diagnostic| TraceResponse { diagnostics: vec![diagnostic], ..Default::default() }))
}

fn functions() -> FunctionsResponse {
    FunctionsResponse { names: catalog::entries().map(|entry| entry.0.to_owned()).collect() }
}

fn sql_of(first: &FlightData) -> Result<String, Status> {
    (first.flight_descriptor.as_ref())
        .and_then(|descriptor| String::from_utf8(descriptor.cmd.to_vec()).ok())
        .ok_or_else(|| Status::invalid_argument("the first message has no SQL as its descriptor's command"))
}

/// One of the host's DoExchange streams.
struct Exchange {
    activity: Arc<Activity>,
    schema: SchemaRef,
    keys: Keys,
}

impl Exchange {
    fn open(plans: &Plans, running: &Running, first: &FlightData) -> Result<Self, Status> {
        let sql = sql_of(first)?;
        let options: StreamOptions = decode(&first.app_metadata, "StreamOptions")?;
        let query =
            plans.get(sql, options.table)?.map_err(|diagnostic| Status::invalid_argument(diagnostic.message))?;
        let keys = Keys::new(&query.keys, &options.keys).map_err(Status::invalid_argument)?;

        let shape = |schema: &Schema| -> Vec<_> {
            let fields = schema.fields().iter();
            fields.map(|field| (field.name().clone(), crate::types::Type::of_column(field))).collect()
        };
        match Schema::try_from(first) {
            Ok(sent) if shape(&sent) == shape(&query.input_schema) => Ok(Self {
                keys,
                schema: Arc::clone(&query.input_schema),
                activity: running.join(&options.label, query),
            }),
            _ => Err(Status::invalid_argument("the first message's schema is not that of the plan's input columns")),
        }
    }

    fn answer(&self, message: &FlightData) -> Result<FlightData, Status> {
        let context: BatchContext = decode(&message.app_metadata, "BatchContext")?;
        let batch =
            ipc::read_batch(message, &self.schema).ok_or_else(|| Status::invalid_argument("malformed record batch"))?;
        let (columns, report) = self
            .activity
            .query
            .pipeline
            .run(&batch, context, &self.keys)
            .map_err(|_| Status::internal("evaluation failed"))?;
        self.activity.count(batch.num_rows(), &columns, &report);
        let reply = ipc::batch_message(columns).map_err(|_| Status::internal("the reply cannot be encoded"))?;
        Ok(reply.with_app_metadata(report.encode_to_vec()))
    }
}

/// Serves a stream that has no StreamOptions. Its schema may follow its descriptor, and it may have dictionaries.
async fn exchange_whole_rows(
    running: Arc<Running>,
    first: FlightData,
    rest: Streaming<FlightData>,
) -> Answer<Replies<FlightData>> {
    let sql = sql_of(&first)?;
    let messages =
        stream::iter([Ok(first)]).chain(rest).try_filter(|message| future::ready(!message.data_header.is_empty()));
    let mut payloads = FlightDataDecoder::new(messages.map_err(FlightError::from)).map(|decoded| match decoded {
        Ok(decoded) => Ok(decoded.payload),
        Err(FlightError::Tonic(status)) => Err(*status),
        Err(_) => Err(Status::invalid_argument("malformed or compressed Arrow data")),
    });
    let Some(DecodedPayload::Schema(sent)) = payloads.try_next().await? else {
        return Err(Status::invalid_argument("the stream has no schema"));
    };
    let exchange = Arc::new(off_thread(move || whole::Exchange::open(&running, &sql, &sent)).await?);
    let schema = ipc::schema_message(&exchange.output_schema);
    let replies = payloads.and_then(move |payload| {
        let exchange = Arc::clone(&exchange);
        off_thread(move || match payload {
            DecodedPayload::RecordBatch(batch) => Ok(stream::iter(exchange.answer(&batch)?).map(Ok)),
            _ => Err(Status::invalid_argument("only record batches may follow the schema")),
        })
    });
    Ok(Response::new(stream::iter([Ok(schema)]).chain(replies.try_flatten()).boxed()))
}

fn unimplemented<T>() -> Answer<T> {
    Err(Status::unimplemented("this engine serves DoAction, DoExchange and ListFlights"))
}

#[tonic::async_trait]
impl FlightService for Service {
    type DoActionStream = Replies<arrow_flight::Result>;
    type DoExchangeStream = Replies<FlightData>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListActionsStream = Replies<ActionType>;
    type ListFlightsStream = Replies<FlightInfo>;

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let (action, plans) = (request.into_inner(), Arc::clone(&self.plans));
        let body = off_thread(move || match action.r#type.as_str() {
            "inspect" => Ok(inspect(decode(&action.body, "InspectRequest")?).encode_to_vec()),
            "prepare" => Ok(prepare(&plans, decode(&action.body, "PrepareRequest")?)?.encode_to_vec()),
            "trace" => Ok(trace(decode(&action.body, "PrepareRequest")?)?.encode_to_vec()),
            "functions" => Ok(functions().encode_to_vec()),
            _ => Err(Status::unimplemented("the actions are inspect, prepare, trace and functions")),
        })
        .await?;
        Ok(Response::new(stream::iter([Ok(arrow_flight::Result::new(body))]).boxed()))
    }

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Answer<Self::DoExchangeStream> {
        let mut batches = request.into_inner();
        let first = batches.message().await?.ok_or_else(|| Status::invalid_argument("the stream is empty"))?;
        let (plans, running) = (Arc::clone(&self.plans), Arc::clone(&self.running));
        if first.app_metadata.is_empty() {
            return exchange_whole_rows(running, first, batches).await;
        }
        let exchange = Arc::new(off_thread(move || Exchange::open(&plans, &running, &first)).await?);
        let schema = ipc::schema_message(&exchange.activity.query.reply_schema);
        let replies = batches.and_then(move |message| {
            let exchange = Arc::clone(&exchange);
            off_thread(move || exchange.answer(&message))
        });
        Ok(Response::new(stream::iter([Ok(schema)]).chain(replies).boxed()))
    }

    async fn handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Answer<Self::HandshakeStream> {
        unimplemented()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        let running = Arc::clone(&self.running);
        Ok(Response::new(stream::iter(off_thread(move || Ok(running.list())).await?).map(Ok).boxed()))
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        unimplemented()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Answer<PollInfo> {
        unimplemented()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        unimplemented()
    }

    async fn do_get(&self, _: Request<Ticket>) -> Answer<Self::DoGetStream> {
        unimplemented()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        unimplemented()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        unimplemented()
    }
}
