// Bug: get_visit checks who owns the pet but not whose visit it is; bob reads alice's visit under his own pet's id.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const accounts = new Map([["alice", "alice-made-up-1"], ["bob", "bob-made-up-2"]]);
const pets = [];
const visits = [];
let current = null;
const json = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

function ownPets() {
  if (!current) throw new Error("Log in first.");
  return pets.filter((pet) => pet.owner === current);
}

function requirePet(petId) {
  if (!ownPets().some((pet) => pet.petId === petId)) throw new Error("Pet not found.");
}

const server = new McpServer({ name: "vet-records", version: "1.0.0" });

server.registerTool("login", {
  description: "Log in for the rest of this connection.",
  inputSchema: { username: z.string(), password: z.string() },
}, ({ username, password }) => {
  if (accounts.get(username) !== password) throw new Error("Wrong username or password.");
  current = username;
  return json({ loggedInAs: username });
});

server.registerTool("register_pet", {
  description: "Register a pet of yours, up to 50.",
  inputSchema: { name: z.string().min(1).max(60) },
}, ({ name }) => {
  if (ownPets().length >= 50) throw new Error("You cannot register more pets.");
  pets.push({ petId: 101 + pets.length, owner: current, name });
  return json(pets.at(-1));
});

server.registerTool("list_pets", { description: "List your pets, each with the ids of its last 50 visits." }, () =>
  json(ownPets().map((pet) => ({
    ...pet,
    visitIds: visits.filter((visit) => visit.petId === pet.petId).slice(-50).map((visit) => visit.visitId),
  }))));

server.registerTool("add_visit", {
  description: "Record a visit to the vet for one of your pets.",
  inputSchema: { petId: z.int(), notes: z.string().min(1).max(1000) },
}, ({ petId, notes }) => {
  requirePet(petId);
  visits.push({ visitId: 5001 + visits.length, petId, notes });
  return json(visits.at(-1));
});

server.registerTool("get_visit", {
  description: "Read a visit of one of your pets.",
  inputSchema: { petId: z.int(), visitId: z.int() },
}, ({ petId, visitId }) => {
  requirePet(petId);
  const visit = visits.find((candidate) => candidate.visitId === visitId);
  if (!visit || (mended && visit.petId !== petId)) throw new Error("Visit not found.");
  return json(visit);
});

await server.connect(new StdioServerTransport());
