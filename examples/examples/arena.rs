//! A networked game: a server with a lobby and matches, and clients in processes of their own, over UDP with renet.
//!
//! Run without arguments, it starts the server on loopback and two clients, and each side drops a tenth of what it
//! sends. The clients are bots. They wait in the lobby, are moved to a match, slay its ghouls, and come back.

use std::collections::BTreeMap;
use std::net::{SocketAddr, UdpSocket};
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use renet::{ClientId, ConnectionConfig, DefaultChannel, RenetClient, RenetServer, ServerEvent};
use renet_netcode::{
    ClientAuthentication, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication,
    ServerConfig,
};
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Owned, Protocol, Reliability::Reliable, Replica, serve};
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{Bounds, Transform, within};

const STEP: Duration = Duration::from_micros(16_667);
const LOSS: f64 = 0.1;
const GHOULS: u32 = 8;
const REACH: f32 = 4.0;
/// Spaces resends what is lost, so its packets need no reliable channel.
const CHANNEL: DefaultChannel = DefaultChannel::Unreliable;

// The types and systems that the server and the clients share.

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Ghoul;

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Gold(u32);

/// The lobby's resource.
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Lobby {
    matches_played: u32,
}

/// A player's input: the direction in which to walk.
#[derive(Component, Clone, Serialize, Deserialize)]
struct Walk(Vec3);

#[derive(Component, Serialize, Deserialize)]
struct Ready;

#[derive(Component, Serialize, Deserialize)]
struct Attack(Entity);

/// The event that this player has slain a ghoul.
#[derive(Component, Serialize, Deserialize)]
struct Slain;

#[derive(Component, Serialize, Deserialize)]
struct Over {
    gold: u32,
}

fn protocol() -> Result<Protocol> {
    let types = Types::new().with::<Transform>().with::<Ghoul>().with::<Gold>().with::<Lobby>();
    Ok(Protocol::new(&types)?
        .quantise::<Transform>("translation", 0.01)
        .interpolate::<Transform>()
        .owner_only::<Gold>()
        .input::<Walk>()
        .request::<Ready>(Reliable)
        .request::<Attack>(Reliable)
        .event::<Slain>(Reliable)
        .event::<Over>(Reliable))
}

/// The server runs this for all players, and each client runs it to predict its own.
fn walk(mut walkers: Query<(&mut Transform, &Walk)>, time: Res<Time>) {
    walkers.for_each(|(place, walk)| {
        place.translation += walk.0.normalize_or_zero() * 20.0 * time.delta()
    });
}

// The server.

fn shamble(mut ghouls: Query<&mut Transform, With<Ghoul>>, time: Res<Time>) {
    ghouls.for_each(|place| {
        place.translation += place.translation.cross(Vec3::Y) * 0.2 * time.delta()
    });
}

struct Player {
    feed: Feed,
    /// `None` in the lobby.
    hero: Option<Entity>,
    is_ready: bool,
}

/// The lobby or a match, with the players who are in it.
struct Room {
    space: Space,
    players: BTreeMap<ClientId, Player>,
}

fn start_match(mut players: BTreeMap<ClientId, Player>) -> Room {
    let mut space = Space::new("match");
    let at = |x: f32, z: f32| (Transform::from_translation(vec3(x, 0.0, z)), Bounds::default());
    space.spawn_batch((0..GHOULS).map(|number| (at(number as f32 * 3.0 - 10.0, 6.0), Ghoul)));
    for (player, side) in players.values_mut().zip([-1.0, 1.0]) {
        let hero = space.spawn((at(40.0 * side, 0.0), Gold(0)));
        player.feed.own([hero]);
        player.feed.watch_by(within(hero, 25.0));
        (player.hero, player.is_ready) = (Some(hero), false);
    }
    Room { space, players }
}

/// Acts on what one player has sent. A client cannot be trusted, so the server validates each request.
fn obey(space: &mut Space, player: &mut Player) -> Result<()> {
    player.feed.apply_input(space);
    player.is_ready |= !player.feed.take::<Ready>().is_empty();
    for Attack(target) in player.feed.take() {
        let Some(hero) = player.hero else { continue };
        if !space.has::<Ghoul>(target) {
            continue;
        }
        if space
            .get::<Transform>(hero)?
            .translation
            .distance(space.get::<Transform>(target)?.translation)
            < REACH
        {
            space.despawn(target)?;
            space.get_mut::<Gold>(hero)?.0 += 1;
            player.feed.send(Slain)?;
        }
    }
    Ok(())
}

/// Starts a match for each two players who are ready, and brings those of a finished match back. To move a player, the
/// server only has to serve the player's `Feed`, its end of the connection, from another space.
fn arrange(lobby: &mut Room, matches: &mut Vec<Room>) -> Result<()> {
    while lobby.players.values().filter(|player| player.is_ready).count() >= 2 {
        matches.push(start_match(
            lobby.players.extract_if(.., |_, player| player.is_ready).take(2).collect(),
        ));
    }
    for finished in matches
        .extract_if(.., |room| room.space.view::<&Ghoul>().count() == 0 || room.players.is_empty())
    {
        lobby
            .space
            .resource_mut::<Lobby>()
            .context("the lobby has its resource")?
            .matches_played += 1;
        for (id, mut player) in finished.players {
            let gold = finished
                .space
                .get::<Gold>(player.hero.take().context("a player in a match has a hero")?)?
                .0;
            player.feed.send(Over { gold })?;
            player.feed.watch_all();
            lobby.players.insert(id, player);
        }
    }
    Ok(())
}

fn run_server(socket: UdpSocket, mut clients: Vec<Child>) -> Result<()> {
    let (public_addresses, authentication) =
        (vec![socket.local_addr()?], ServerAuthentication::Unsecure);
    let config = ServerConfig {
        current_time: now()?,
        max_clients: 64,
        protocol_id: 1,
        public_addresses,
        authentication,
    };
    let (mut transport, mut net) = (
        NetcodeServerTransport::new(config, socket)?,
        RenetServer::new(ConnectionConfig::default()),
    );
    let (protocol, rules, mut luck) =
        (protocol()?, Schedule::new().with(walk).with(shamble), Random::new(0));
    let (mut lobby, mut matches) =
        (Room { space: Space::new("lobby"), players: BTreeMap::new() }, Vec::new());
    lobby.space.insert_resource(Lobby { matches_played: 0 });

    while !clients.is_empty() {
        net.update(STEP);
        transport.update(STEP, &mut net)?;
        arrange(&mut lobby, &mut matches)?;
        let mut rooms = Vec::from_iter([&mut lobby].into_iter().chain(&mut matches));
        while let Some(event) = net.get_event() {
            match event {
                ServerEvent::ClientConnected { client_id } => {
                    rooms[0].players.insert(
                        client_id,
                        Player { feed: Feed::new(&protocol), hero: None, is_ready: false },
                    );
                }
                ServerEvent::ClientDisconnected { client_id, .. } => {
                    rooms.iter_mut().for_each(|room| _ = room.players.remove(&client_id));
                }
            }
        }
        for Room { space, players } in &mut rooms {
            for (&id, player) in players {
                while let Some(packet) = net.receive_message(id, CHANNEL) {
                    if let Err(error) = player.feed.receive(&packet) {
                        eprintln!("player {id}: {error}");
                    }
                }
                obey(space, player)?;
            }
        }

        rules.run(rooms.iter_mut().map(|room| &mut room.space), STEP.as_secs_f32())?;

        serve(rooms.iter_mut().map(|room| {
            (&mut room.space, room.players.values_mut().map(|player| &mut player.feed))
        }));
        for (&id, player) in rooms.iter().flat_map(|room| &room.players) {
            for packet in player.feed.packets() {
                if !luck.random_bool(LOSS) {
                    net.send_message(id, CHANNEL, packet.to_vec());
                }
            }
        }
        transport.send_packets(&mut net);

        if clients[0].try_wait()?.is_some() {
            ensure!(clients.remove(0).wait()?.success(), "a client has failed");
        }
        std::thread::sleep(STEP);
    }
    Ok(())
}

// The client.

/// Walks to the nearest ghoul in sight, or else to the middle, and attacks what is within reach.
fn play(space: &mut Space, replica: &mut Replica) -> Result<()> {
    let Some(here) = space
        .view_filtered::<&Transform, With<Owned>>()
        .iter()
        .next()
        .map(|place| place.translation)
    else {
        return Ok(());
    };
    // Interpolate each ghoul's position as of three steps ago, between two states received from the server. A client
    // with a window would draw the ghoul there.
    let drawn = |ghoul: Entity| {
        let (from, to, fraction) =
            replica.between::<Transform>(ghoul, replica.step() as f64 - 3.0)?;
        Some((ghoul, from.translation.lerp(to.translation, fraction)))
    };
    let ghouls = space.view_filtered::<Entity, With<Ghoul>>().into_iter().filter_map(drawn);
    let nearest = ghouls.min_by(|a, b| here.distance(a.1).total_cmp(&here.distance(b.1)));
    if let Some((ghoul, there)) = nearest
        && here.distance(there) < REACH / 2.0
    {
        replica.send(Attack(ghoul))?;
    }
    Ok(replica.input(space, Walk(nearest.map_or(Vec3::ZERO, |(_, there)| there) - here))?)
}

fn run_client(server_addr: SocketAddr, client_id: ClientId) -> Result<()> {
    let authentication =
        ClientAuthentication::Unsecure { server_addr, client_id, user_data: None, protocol_id: 1 };
    let mut transport =
        NetcodeClientTransport::new(now()?, authentication, UdpSocket::bind("127.0.0.1:0")?)?;
    let (mut net, mut luck) =
        (RenetClient::new(ConnectionConfig::default()), Random::new(client_id));
    let (mut space, mut replica) = (Space::new("client"), Replica::new(&protocol()?));
    replica.predict_with(Schedule::new().with(walk), STEP.as_secs_f32());
    replica.send(Ready)?;

    let (mut slain, mut reward) = (0, None);
    for _ in 0..60 * 120 {
        net.update(STEP);
        transport.update(STEP, &mut net)?;
        while let Some(packet) = net.receive_message(CHANNEL) {
            replica.receive(&packet)?;
        }
        replica.apply(&mut space);

        slain += space.read_events::<Slain>("bot").len() as u32;
        reward = reward.or(space.read_events::<Over>("bot").first().map(|over| over.gold));
        if let (Some(gold), Some(Lobby { matches_played: 1.. })) = (reward, space.resource()) {
            ensure!(
                gold == slain && space.is_empty(),
                "{gold} gold for {slain} ghouls, with {} entities left",
                space.len()
            );
            println!(
                "player {client_id} is back in the lobby, having slain {slain} of {GHOULS} ghouls"
            );
            transport.disconnect();
            return Ok(());
        }
        play(&mut space, &mut replica)?;

        if net.is_connected() {
            for packet in replica.packets() {
                if !luck.random_bool(LOSS) {
                    net.send_message(CHANNEL, packet.to_vec());
                }
            }
            transport.send_packets(&mut net)?;
        }
        std::thread::sleep(STEP);
    }
    anyhow::bail!("the match has not ended")
}

fn now() -> Result<Duration> {
    Ok(SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?)
}

fn main() -> Result<()> {
    if let [_, address, id] = &Vec::from_iter(std::env::args())[..] {
        return run_client(address.parse()?, id.parse()?);
    }
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let (program, address) = (std::env::current_exe()?, socket.local_addr()?.to_string());
    let clients = ["1", "2"].map(|id| Command::new(&program).args([&address, id]).spawn());
    run_server(socket, clients.into_iter().collect::<Result<_, _>>()?)
}
